#pragma once

#include <cstdint>

#include "cpu/target/simd_lanes.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {

/// `Kernels::round`: nearest-even, the accumulators' default, in vectors, and the rest by lane.
inline void round_values(const Encoding& encoding, float* values, int64_t count) {
  const NarrowCodec codec(encoding);
  const uint32_t limit =
      codec.saturates() && !codec.is_bfloat16() ? kInfinityBits : codec.largest_bits;
  const Floats zero = splat<float>(codec.zero_sign == 0 ? 0.0F : -0.0F);
  const auto nearest = [&](Floats value) {
    if (codec.is_bfloat16()) return Bfloat16Bits::nearest(value);
    const Floats size = as<float>(hn::Min(magnitude_of(value), splat<int32_t>(codec.largest_bits)));
    const Floats anchor = binade_of(size, codec) * splat_bits(power_of_two_bits(codec.shift));
    // Adding +0 turns -0 into +0, and adding -0 changes nothing.
    return hn::CopySignToAbs(size + anchor - anchor, value) + zero;
  };
  int64_t at = 0;
  for (; at + kGroup <= count && codec.rounding == Rounding::kNearestEven; at += kGroup) {
    const Group group = load_group(values + at);
    if (HWY_UNLIKELY(exceeds(group, limit))) {
      round_by_lane(encoding, values + at, kGroup);
    } else {
      store_group(map(group, nearest), values + at, false);
    }
  }
  round_by_lane(encoding, values + at, count - at);
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
