#pragma once

#include <cstdint>

#include "cpu/target/float8_lanes.h"
#include "cpu/target/group.h"

/// The upcast and downcast helpers that the CPU's float kernels are built from.
///
/// Each converts a group of ordinary values in registers. One test per group finds the rare ones (a
/// NaN, an overflow that does not saturate, a directed rounding) and hands it to `loops.h`.
namespace narrowcast::cpu::NARROWCAST_TARGET {

/// The int8 codes of a scaled tensor, as `Scaler::int8_code` defines them.
class Int8Lanes {
 public:
  HWY_INLINE explicit Int8Lanes(const Encoding&) {}

  HWY_INLINE static Group upcast(const char* codes) {
    return {widen(codes, 0), widen(codes, 1), widen(codes, 2), widen(codes, 3)};
  }

  HWY_INLINE static void downcast(const Group& group, char* codes, int64_t, bool stream) {
    if (HWY_UNLIKELY(exceeds(group, bits_of(127.25F)))) {
      HWY_ALIGN float values[kGroup];
      store_group(group, values, false);
      return encode_int8(values, codes, kGroup);
    }
    store_vector(order_bytes(pack_bytes(pack_shorts(round(group.a), round(group.b)),
                                        pack_shorts(round(group.c), round(group.d)))),
                 codes, stream);
  }

 private:
  HWY_INLINE static Floats widen(const char* codes, int quarter) {
    const hn::Rebind<int8_t, Tag<float>> narrow;
    const auto bytes =
        hn::LoadU(narrow, reinterpret_cast<const int8_t*>(codes) + quarter * kFloatLanes);
    return hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), bytes));
  }

  HWY_INLINE static Words round(Floats values) {
    const Floats whole = splat<float>(0x1.8p23F);  // Its step is 1, so adding it rounds.
    return as<int32_t>(values + whole) - as<int32_t>(whole);
  }
};

using HalfVector = hn::Vec<HalfBitsTag>;

struct Float16Bits {
  HWY_INLINE static Floats widen(HalfVector codes) { return from_float16(codes); }
  HWY_INLINE static Shorts narrow(Floats low, Floats high) { return to_float16(low, high); }
  HWY_INLINE static Floats nearest(Floats values) {
    return from_float16(hn::DemoteTo(HalfTag(), values));
  }
};

/// Highway's own demotion truncates.
struct Bfloat16Bits {
  HWY_INLINE static Floats widen(HalfVector codes) {
    return as<float>(hn::ShiftLeft<16>(hn::PromoteTo(Tag<int32_t>(), codes)));
  }
  HWY_INLINE static Shorts narrow(Floats low, Floats high) {
    return order_shorts(pack_shorts(hn::ShiftRight<16>(push(low)), hn::ShiftRight<16>(push(high))));
  }
  /// Keeps a NaN only if its low half is zero, as in any sum of bfloat16 values.
  HWY_INLINE static Floats nearest(Floats values) {
    return as<float>(push(values) & splat<int32_t>(0xFFFF0000));
  }

 private:
  HWY_INLINE static Words push(Floats values) {
    const Words bits = as<int32_t>(values);
    return bits + splat<int32_t>(0x7FFF) + (hn::ShiftRight<16>(bits) & splat<int32_t>(1));
  }
};

/// `Bits` converts by IEEE's default rules; all others take the rare path where they differ.
template <class Bits>
class SixteenBitLanes {
 public:
  static constexpr int64_t kBytes = 2;

  HWY_INLINE explicit SixteenBitLanes(const Encoding& encoding)
      : encoding_(encoding),
        ordinary_limit_(encoding.is_ieee_default() ? kInfinityBits
                                                   : NarrowCodec(encoding).largest_bits) {
    if (encoding.rounding != Rounding::kNearestEven) ordinary_limit_ = kNothingIsOrdinary;
  }

  HWY_INLINE static Group upcast(const char* codes) {
    return {widen(codes, 0), widen(codes, 1), widen(codes, 2), widen(codes, 3)};
  }

  HWY_INLINE static Group nearest(const Group& group) {
    return map(group, [](Floats values) { return Bits::nearest(values); });
  }

  HWY_INLINE void downcast(const Group& group, char* codes, int64_t index, bool stream) const {
    if (HWY_UNLIKELY(exceeds(group, ordinary_limit_))) {
      return downcast_by_lane(encoding_, group, codes, index);
    }
    store_vector(Bits::narrow(group.a, group.b), codes, stream);
    store_vector(Bits::narrow(group.c, group.d), codes + kVectorBytes, stream);
  }

 private:
  HWY_INLINE static Floats widen(const char* codes, int quarter) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(codes) + quarter * kVectorBytes / 2;
    return Bits::widen(hn::BitCast(HalfBitsTag(), hn::LoadU(hn::Half<Tag<uint8_t>>(), bytes)));
  }

  const Encoding& encoding_;
  uint32_t ordinary_limit_;
};

using Float16Lanes = SixteenBitLanes<Float16Bits>;
using Bfloat16Lanes = SixteenBitLanes<Bfloat16Bits>;

class Float32Lanes {
 public:
  static constexpr int64_t kBytes = 4;

  HWY_INLINE explicit Float32Lanes(const Encoding&) {}

  HWY_INLINE static Group upcast(const char* values) { return load_group(values); }

  HWY_INLINE static void downcast(Group group, char* values, int64_t, bool stream) {
    if (HWY_UNLIKELY(has_nan(group))) {
      group = map(group, [](Floats v) { return hn::IfThenElse(v == v, v, splat_bits(kNanBits)); });
    }
    store_group(group, values, stream);
  }
};

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
