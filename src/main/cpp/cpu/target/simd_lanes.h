#pragma once

#include <cstdint>

#include "cpu/target/loops.h"
#include "cpu/target/simd.h"
#include "format/narrow_codec.h"

/// The upcast, accumulate and downcast helpers that the CPU's float kernels are built from.
///
/// Each converts a group of ordinary values in registers. One test per group finds the rare ones (a
/// NaN, an overflow that does not saturate, a directed rounding) and hands it to `loops.h`.
namespace narrowcast::cpu::NARROWCAST_TARGET {

/// As many elements as one vector has bytes.
constexpr int64_t kGroup = kVectorBytes;

struct Group {
  Floats a, b, c, d;
};

HWY_INLINE void accumulate(Group& sum, const Group& term) {
  sum = {sum.a + term.a, sum.b + term.b, sum.c + term.c, sum.d + term.d};
}

HWY_INLINE void divide(Group& sum, float divisor) {
  const Floats by = splat<float>(divisor);
  sum = {sum.a / by, sum.b / by, sum.c / by, sum.d / by};
}

HWY_INLINE Group load_group(const void* values) {
  const auto* bytes = static_cast<const char*>(values);
  return {as<float>(load_vector(bytes)), as<float>(load_vector(bytes + kVectorBytes)),
          as<float>(load_vector(bytes + 2 * kVectorBytes)),
          as<float>(load_vector(bytes + 3 * kVectorBytes))};
}

HWY_INLINE void store_group(const Group& group, void* values, bool stream) {
  auto* bytes = static_cast<char*>(values);
  store_vector(group.a, bytes, stream);
  store_vector(group.b, bytes + kVectorBytes, stream);
  store_vector(group.c, bytes + 2 * kVectorBytes, stream);
  store_vector(group.d, bytes + 3 * kVectorBytes, stream);
}

HWY_INLINE Words magnitude_of(Floats values) {
  return as<int32_t>(values) & splat<int32_t>(kMagnitudeMask);
}

/// Whether any magnitude's bits are above `limit`. A NaN's are above those of every number.
HWY_INLINE bool exceeds(const Group& group, int32_t limit) {
  const Words most = hn::Max(hn::Max(magnitude_of(group.a), magnitude_of(group.b)),
                             hn::Max(magnitude_of(group.c), magnitude_of(group.d)));
  return !hn::AllFalse(Tag<int32_t>(), most > splat<int32_t>(limit));
}

HWY_INLINE Group upcast_by_lane(const Format& format, const char* codes) {
  HWY_ALIGN float values[kGroup];
  decode(format, codes, values, kGroup);
  return load_group(values);
}

HWY_INLINE void downcast_by_lane(const Encoding& encoding, const Group& group, char* codes,
                                 int64_t index) {
  HWY_ALIGN float values[kGroup];
  store_group(group, values, false);
  encode(encoding, values, codes, kGroup, index);
}

/// A limit for `exceeds` that sends every group down the rare path.
constexpr int32_t kNothingIsOrdinary = -1;

using HalfTag = hn::Rebind<hwy::float16_t, Tag<float>>;
using HalfBitsTag = hn::Rebind<int16_t, Tag<float>>;

/// Finds the 8-bit codes that a shift cannot widen (mostly NaNs), in three operations a vector.
class SpecialCodes {
 public:
  explicit SpecialCodes(Bytes codes)
      : most_negative_(codes), most_positive_(as<int8_t>(codes)), least_(as<int8_t>(codes)) {}

  HWY_INLINE void add(Bytes codes) {
    most_negative_ = hn::Max(most_negative_, codes);
    most_positive_ = hn::Max(most_positive_, as<int8_t>(codes));
    least_ = hn::Min(least_, as<int8_t>(codes));
  }

  HWY_INLINE bool found(const NarrowCodec& codec) const {
    const auto most = hn::Max(most_positive_, as<int8_t>(most_negative_ ^ splat<uint8_t>(0x80)));
    const auto lowest_number = splat<int8_t>(codec.zero_sign == 0 ? -127 : -128);
    return !hn::AllFalse(Tag<int8_t>(), hn::Or(most > splat<int8_t>(codec.largest_via_float16),
                                               least_ < lowest_number));
  }

 private:
  Bytes most_negative_;
  Vector<int8_t> most_positive_;
  Vector<int8_t> least_;
};

class Float8Lanes {
 public:
  static constexpr int64_t kBytes = 1;

  HWY_INLINE explicit Float8Lanes(const Encoding& encoding)
      : encoding_(encoding),
        codec_(encoding),
        ordinary_limit_(
            static_cast<int32_t>(codec_.saturates() ? kInfinityBits : codec_.largest_bits)) {
    if (!encoding.rounds_to_nearest()) ordinary_limit_ = kNothingIsOrdinary;
  }

  HWY_INLINE Group upcast(const char* codes) const {
    // e5m2fnuz has numbers in the exponent that float16 keeps for infinity and NaN.
    NarrowCodec by_float16 = codec_;
    by_float16.largest_code = lesser<int>(codec_.largest_code, 0x7BFF >> (codec_.shift - 13));
    if (HWY_UNLIKELY(SpecialCodes(load_vector(codes)).found(by_float16))) {
      return upcast_by_lane(encoding_.format, codes);
    }
    Group group;
    widen(codes, group.a, group.b);
    widen(codes + kGroup / 2, group.c, group.d);
    return group;
  }

  HWY_INLINE void downcast(const Group& group, char* codes, int64_t index, bool stream) const {
    if (HWY_UNLIKELY(exceeds(group, ordinary_limit_))) {
      return downcast_by_lane(encoding_, group, codes, index);
    }
    Bytes magnitudes;
    if (codec_.rounding == Rounding::kNearestEven) {
      magnitudes = round_group<Rounding::kNearestEven>(group);
    } else if (codec_.rounding == Rounding::kViaFloat16) {
      magnitudes = round_group<Rounding::kViaFloat16>(group);
    } else {
      magnitudes = round_group<Rounding::kNearestAway>(group);
    }
    // Saturating packs keep each sign. A magnitude that is not zero carries into the sign's place.
    const Bytes signs = pack_bytes(pack_shorts(as<int32_t>(group.a), as<int32_t>(group.b)),
                                   pack_shorts(as<int32_t>(group.c), as<int32_t>(group.d)));
    const Bytes may_be_negative = magnitudes + splat<uint8_t>(codec_.zero_sign == 0 ? 0x7F : 0x80);
    store_vector(order_bytes(magnitudes | (signs & may_be_negative & splat<uint8_t>(0x80))), codes,
                 stream);
  }

 private:
  /// Moves the fields into float16's, where subnormals line up too, and corrects the bias.
  HWY_INLINE void widen(const char* codes, Floats& low, Floats& high) const {
    const int shift = codec_.shift - 13;
    const hn::Rebind<int8_t, Tag<int16_t>> narrow;
    const Shorts wide =
        hn::PromoteTo(Tag<int16_t>(), hn::LoadU(narrow, reinterpret_cast<const int8_t*>(codes)));
    const Shorts halves = hn::ShiftLeftSame(wide, shift) & splat<int16_t>(0x8000 | 0x7F << shift);
    const Floats rebias = as<float>(splat<uint32_t>(codec_.rebias + (15U << kFractionBits)));
    low = hn::PromoteTo(Tag<float>(), hn::BitCast(HalfTag(), hn::LowerHalf(halves))) * rebias;
    high =
        hn::PromoteTo(Tag<float>(), hn::BitCast(HalfTag(), hn::UpperHalf(HalfBitsTag(), halves))) *
        rebias;
  }

  /// `NarrowCodec::nudge` and `anchor_for` in vectors. The sum's low bits count steps, and the
  /// anchor's exponent counts binades, from an origin that `round_group` subtracts.
  template <Rounding kRounding>
  HWY_INLINE Words round(Floats values) const {
    Words bits = hn::Min(magnitude_of(values), splat<int32_t>(codec_.largest_bits));
    if constexpr (kRounding == Rounding::kViaFloat16) {
      bits = hn::Max(bits + splat<int32_t>(0x1000),
                     as<int32_t>(as<float>(bits) + splat<float>(0x1p-25F)));
    }
    if constexpr (kRounding != Rounding::kNearestEven) bits = bits | splat<int32_t>(1);
    const Words binade =
        hn::Max(bits & splat<int32_t>(kInfinityBits), splat<int32_t>(codec_.smallest_normal_bits));
    const Words anchor = binade + splat<int32_t>(codec_.shift << kFractionBits);
    const Words steps = as<int32_t>(as<float>(bits) + as<float>(anchor)) - anchor;
    return steps + (binade >> splat<int32_t>(codec_.shift));
  }

  template <Rounding kRounding>
  HWY_INLINE Bytes round_group(const Group& group) const {
    const Shorts origin = splat<int16_t>(codec_.smallest_normal_bits >> codec_.shift);
    return pack_bytes(pack_shorts(round<kRounding>(group.a), round<kRounding>(group.b)) - origin,
                      pack_shorts(round<kRounding>(group.c), round<kRounding>(group.d)) - origin);
  }

  const Encoding& encoding_;
  NarrowCodec codec_;
  int32_t ordinary_limit_;
};

/// What the two 16-bit formats share: the rare path for all but IEEE's default rules.
class SixteenBitLanes {
 public:
  static constexpr int64_t kBytes = 2;

  HWY_INLINE explicit SixteenBitLanes(const Encoding& encoding)
      : encoding_(encoding),
        ordinary_limit_(static_cast<int32_t>(
            encoding.is_ieee_default() ? kInfinityBits : NarrowCodec(encoding).largest_bits)) {
    if (encoding.rounding != Rounding::kNearestEven) ordinary_limit_ = kNothingIsOrdinary;
  }

 protected:
  HWY_INLINE bool downcast_if_rare(const Group& group, char* codes, int64_t index) const {
    if (HWY_LIKELY(!exceeds(group, ordinary_limit_))) return false;
    downcast_by_lane(encoding_, group, codes, index);
    return true;
  }

  HWY_INLINE static auto load_quarter(const char* codes, int quarter) {
    const hn::Half<Tag<uint8_t>> half;
    return hn::LoadU(half, reinterpret_cast<const uint8_t*>(codes) + quarter * kVectorBytes / 2);
  }

 private:
  const Encoding& encoding_;
  int32_t ordinary_limit_;
};

class Float16Lanes : public SixteenBitLanes {
 public:
  using SixteenBitLanes::SixteenBitLanes;

  HWY_INLINE static Group upcast(const char* codes) {
    return {widen(codes, 0), widen(codes, 1), widen(codes, 2), widen(codes, 3)};
  }

  HWY_INLINE void downcast(const Group& group, char* codes, int64_t index, bool stream) const {
    if (downcast_if_rare(group, codes, index)) return;
    store_vector(narrow(group.a, group.b), codes, stream);
    store_vector(narrow(group.c, group.d), codes + kVectorBytes, stream);
  }

 private:
  HWY_INLINE static Floats widen(const char* codes, int quarter) {
    return hn::PromoteTo(Tag<float>(), hn::BitCast(HalfTag(), load_quarter(codes, quarter)));
  }

  HWY_INLINE static Shorts narrow(Floats low, Floats high) {
    return hn::Combine(Tag<int16_t>(), hn::BitCast(HalfBitsTag(), hn::DemoteTo(HalfTag(), high)),
                       hn::BitCast(HalfBitsTag(), hn::DemoteTo(HalfTag(), low)));
  }
};

class Bfloat16Lanes : public SixteenBitLanes {
 public:
  using SixteenBitLanes::SixteenBitLanes;

  HWY_INLINE static Group upcast(const char* codes) {
    return {widen(codes, 0), widen(codes, 1), widen(codes, 2), widen(codes, 3)};
  }

  HWY_INLINE void downcast(const Group& group, char* codes, int64_t index, bool stream) const {
    if (downcast_if_rare(group, codes, index)) return;
    store_vector(order_shorts(pack_shorts(round(group.a), round(group.b))), codes, stream);
    store_vector(order_shorts(pack_shorts(round(group.c), round(group.d))), codes + kVectorBytes,
                 stream);
  }

 private:
  HWY_INLINE static Floats widen(const char* codes, int quarter) {
    const auto shorts = hn::BitCast(HalfBitsTag(), load_quarter(codes, quarter));
    return as<float>(hn::ShiftLeft<16>(hn::PromoteTo(Tag<int32_t>(), shorts)));
  }

  /// Highway's own demotion truncates.
  HWY_INLINE static Words round(Floats values) {
    const Words bits = as<int32_t>(values);
    const Words odd = hn::ShiftRight<16>(bits) & splat<int32_t>(1);
    return hn::ShiftRight<16>(bits + splat<int32_t>(0x7FFF) + odd);
  }
};

class Float32Lanes {
 public:
  static constexpr int64_t kBytes = 4;

  HWY_INLINE explicit Float32Lanes(const Encoding&) {}

  HWY_INLINE static Group upcast(const char* values) { return load_group(values); }

  HWY_INLINE static void downcast(const Group& group, char* values, int64_t, bool stream) {
    store_group({canonical(group.a), canonical(group.b), canonical(group.c), canonical(group.d)},
                values, stream);
  }

 private:
  HWY_INLINE static Floats canonical(Floats values) {
    return hn::IfThenElse(values == values, values, as<float>(splat<uint32_t>(kNanBits)));
  }
};

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
