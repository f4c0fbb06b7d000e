#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "cpu/target/simd_lanes.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {

/// The wide sum of 8-bit floats into their own format, with no conversion instruction.
///
/// A code's fields, shifted into float32's, read as its value times a fixed power of two,
/// subnormals included. Scaling changes no rounding, so such sums have the bits of the true ones,
/// and rounding back is integer arithmetic. Each of four accumulators takes one byte of every
/// 32-bit lane.
class Float8Sum {
 public:
  static bool serves(const SumJob& job) {
    return job.input.id == job.encoding.format.id && job.divisor == 1 &&
           job.encoding.rounding == Rounding::kNearestEven && !job.encoding.overflows_to_nan();
  }

  explicit Float8Sum(const SumJob& job) : job_(job), codec_(job.encoding) {}

  /// Sums whole groups, and returns where it stopped: at `end`, or at a group that holds a NaN or
  /// an infinity.
  int64_t run_until_special(int64_t begin, int64_t end, bool stream) const {
    const NarrowCodec codec = codec_;
    const void* const* inputs = job_.inputs;
    const int count = job_.input_count;
    char* output = static_cast<char*>(job_.output);
    // All the inputs' prefetched lines must fit the first-level cache.
    const int64_t ahead = lesser<int64_t>(kPrefetchBytes, 8192 / count + 128);
    const auto fetch = [&](int k, int64_t at) {
      const char* codes = static_cast<const char*>(inputs[k]) + at;
      __builtin_prefetch(codes + ahead);
      return load_vector(codes);
    };
    for (int64_t at = begin; at < end; at += kGroup) {
      const Bytes first = fetch(0, at);
      SpecialCodes specials(first);
      Group sum = spread(codec, first);
      for (int k = 1; k < count; ++k) {
        const Bytes codes = fetch(k, at);
        specials.add(codes);
        accumulate(sum, spread(codec, codes));
      }
      if (HWY_UNLIKELY(specials.found(codec))) return at;
      store_vector(gather(codec, sum), output + at, stream);
    }
    return end;
  }

 private:
  /// Bytes 0 to 3 of each lane become `a` to `d`, by way of bfloat16's layout.
  HWY_INLINE static Group spread(const NarrowCodec& codec, Bytes codes) {
    const int lowest_bit = codec.shift - 16;
    const Shorts fields = splat<int16_t>(0x8000 | 0x7F << lowest_bit);
    const Shorts pairs = as<int16_t>(codes);
    const Words even =
        as<int32_t>(hn::ShiftRightSame(hn::ShiftLeft<8>(pairs), 8 - lowest_bit) & fields);
    const Words odd = as<int32_t>(hn::ShiftRightSame(pairs, 8 - lowest_bit) & fields);
    const Words upper = splat<int32_t>(0xFFFF0000);
    return {as<float>(hn::ShiftLeft<16>(even)), as<float>(hn::ShiftLeft<16>(odd)),
            as<float>(even & upper), as<float>(odd & upper)};
  }

  /// Rounds to nearest-even in place; the dropped bits are left as they fall.
  HWY_INLINE static Words round(const NarrowCodec& codec, Floats sums) {
    const Words bits = as<int32_t>(sums);
    const Words odd = (bits >> splat<int32_t>(codec.shift)) & splat<int32_t>(1);
    return bits + splat<int32_t>((1 << (codec.shift - 1)) - 1) + odd;
  }

  /// Two sums' codes, each in the low byte of its 16 bits. A sum that is zero is exactly so, and is
  /// -0 only if every input was.
  HWY_INLINE static Shorts codes_of(const NarrowCodec& codec, Floats low, Floats high) {
    const Shorts both = hn::OddEven(as<int16_t>(round(codec, high)),
                                    as<int16_t>(hn::ShiftRight<16>(round(codec, low))));
    const Shorts magnitudes = hn::ShiftRightSame(both & splat<int16_t>(0x7FFF), codec.shift - 16);
    return hn::Min(magnitudes, splat<int16_t>(codec.overflow_code)) |
           (hn::ShiftRight<8>(both) & splat<int16_t>(0x80));
  }

  HWY_INLINE static Shorts gather(const NarrowCodec& codec, const Group& sum) {
    return codes_of(codec, sum.a, sum.c) | hn::ShiftLeft<8>(codes_of(codec, sum.b, sum.d));
  }

  const SumJob& job_;
  const NarrowCodec codec_;
};

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
