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

HWY_INLINE void multiply(Group& group, float factor) {
  const Floats by = splat<float>(factor);
  group = {group.a * by, group.b * by, group.c * by, group.d * by};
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

HWY_INLINE Words greatest_magnitudes(const Group& group) {
  return hn::Max(hn::Max(magnitude_of(group.a), magnitude_of(group.b)),
                 hn::Max(magnitude_of(group.c), magnitude_of(group.d)));
}

/// Whether any magnitude's bits are above `limit`. A NaN's are above those of every number.
HWY_INLINE bool exceeds(const Group& group, int32_t limit) {
  return !hn::AllFalse(Tag<int32_t>(), greatest_magnitudes(group) > splat<int32_t>(limit));
}

/// The greatest `magnitude_key` of several groups.
class Amax {
 public:
  HWY_INLINE void add(const Group& group) { most_ = hn::Max(most_, greatest_magnitudes(group)); }
  HWY_INLINE uint32_t key() const { return hn::GetLane(hn::MaxOfLanes(Tag<int32_t>(), most_)); }

 private:
  Words most_ = splat<int32_t>(0);
};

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

HWY_INLINE Shorts to_float16(Floats low, Floats high) {
  return hn::Combine(Tag<int16_t>(), hn::BitCast(HalfBitsTag(), hn::DemoteTo(HalfTag(), high)),
                     hn::BitCast(HalfBitsTag(), hn::DemoteTo(HalfTag(), low)));
}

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

  HWY_INLINE hn::Mask<Tag<int8_t>> all_minus_zero() const {
    return most_positive_ == splat<int8_t>(-128);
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
    shortens_float16_ = encoding.rounding == Rounding::kViaFloat16 && encoding.format.bias == 15 &&
                        codec_.saturates();
  }

  HWY_INLINE Group upcast(const char* codes) const {
    if (HWY_UNLIKELY(SpecialCodes(load_vector(codes)).found(codec_))) {
      return upcast_by_lane(encoding_.format, codes);
    }
    Group group;
    widen(codes, group.a, group.b);
    widen(codes + kGroup / 2, group.c, group.d);
    return group;
  }

  HWY_INLINE void downcast(const Group& group, char* codes, int64_t index, bool stream) const {
    if (shortens_float16_ && downcast_via_float16(group, codes, stream)) return;
    if (HWY_UNLIKELY(exceeds(group, ordinary_limit_))) {
      return downcast_by_lane(encoding_, group, codes, index);
    }
    store_vector(order_bytes(encode(group)), codes, stream);
  }

  /// Whether `encode` takes a group that is known to hold no NaN.
  HWY_INLINE bool takes_finite(const Group& group) const {
    return ordinary_limit_ == kInfinityBits || !exceeds(group, ordinary_limit_);
  }

  /// The code of -0, if there is one, in the chosen lanes, and zero in the others.
  HWY_INLINE Bytes minus_zero_where(hn::Mask<Tag<int8_t>> lanes) const {
    return as<uint8_t>(hn::IfThenElseZero(lanes, splat<int8_t>(codec_.zero_sign)));
  }

  /// The codes of ordinary values, in the order of `pack_bytes`.
  HWY_INLINE Bytes encode(const Group& group) const {
    Bytes magnitudes;
    if (codec_.rounding == Rounding::kNearestEven) {
      magnitudes = round_group<Rounding::kNearestEven>(group);
    } else if (codec_.rounding == Rounding::kViaFloat16) {
      magnitudes = round_group<Rounding::kViaFloat16>(group);
    } else {
      magnitudes = round_group<Rounding::kNearestAway>(group);
    }
    // Saturating packs keep each sign.
    const Bytes signs = pack_bytes(pack_shorts(as<int32_t>(group.a), as<int32_t>(group.b)),
                                   pack_shorts(as<int32_t>(group.c), as<int32_t>(group.d)));
    return with_signs(magnitudes, signs);
  }

 private:
  /// A magnitude that is not zero carries into the sign's place.
  HWY_INLINE Bytes with_signs(Bytes magnitudes, Bytes signs) const {
    const Bytes may_be_negative = magnitudes + splat<uint8_t>(codec_.zero_sign == 0 ? 0x7F : 0x80);
    return magnitudes | (signs & may_be_negative & splat<uint8_t>(0x80));
  }

  /// Half the work of `encode`, where the codes are float16's, shortened. Declines a NaN.
  HWY_INLINE bool downcast_via_float16(const Group& group, char* codes, bool stream) const {
    const Shorts low = to_float16(group.a, group.b);
    const Shorts high = to_float16(group.c, group.d);
    const Shorts low_size = low & splat<int16_t>(0x7FFF);
    const Shorts high_size = high & splat<int16_t>(0x7FFF);
    if (!hn::AllFalse(Tag<int16_t>(), hn::Max(low_size, high_size) > splat<int16_t>(0x7C00))) {
      return false;
    }
    const int shift = codec_.shift - 13;
    const Shorts half = splat<int16_t>(1 << (shift - 1));
    const Bytes magnitudes = hn::Min(pack_bytes(hn::ShiftRightSame(low_size + half, shift),
                                                hn::ShiftRightSame(high_size + half, shift)),
                                     splat<uint8_t>(codec_.largest_code));
    store_vector(order_shorts(as<int16_t>(with_signs(magnitudes, pack_bytes(low, high)))), codes,
                 stream);
    return true;
  }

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
  bool shortens_float16_;
};

/// The int8 codes of a scaled tensor, as `Scaler::int8_code` defines them.
class Int8Lanes {
 public:
  HWY_INLINE explicit Int8Lanes(const Encoding&) {}

  HWY_INLINE static Group upcast(const char* codes) {
    return {widen(codes, 0), widen(codes, 1), widen(codes, 2), widen(codes, 3)};
  }

  HWY_INLINE static void downcast(const Group& group, char* codes, int64_t, bool stream) {
    if (HWY_UNLIKELY(exceeds(group, static_cast<int32_t>(bits_of(127.25F))))) {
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
    store_vector(to_float16(group.a, group.b), codes, stream);
    store_vector(to_float16(group.c, group.d), codes + kVectorBytes, stream);
  }

 private:
  HWY_INLINE static Floats widen(const char* codes, int quarter) {
    return hn::PromoteTo(Tag<float>(), hn::BitCast(HalfTag(), load_quarter(codes, quarter)));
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

  /// Highway's own demotion truncates.
  HWY_INLINE static Words round(Floats values) {
    const Words bits = as<int32_t>(values);
    const Words odd = hn::ShiftRight<16>(bits) & splat<int32_t>(1);
    return hn::ShiftRight<16>(bits + splat<int32_t>(0x7FFF) + odd);
  }

 private:
  HWY_INLINE static Floats widen(const char* codes, int quarter) {
    const auto shorts = hn::BitCast(HalfBitsTag(), load_quarter(codes, quarter));
    return as<float>(hn::ShiftLeft<16>(hn::PromoteTo(Tag<int32_t>(), shorts)));
  }
};

/// `Kernels::round`: nearest-even, the accumulators' default, in vectors, and the rest by lane.
inline void round_values(const Encoding& encoding, float* values, int64_t count) {
  const NarrowCodec codec(encoding);
  const auto limit = static_cast<int32_t>(
      codec.saturates() && !codec.is_bfloat16() ? kInfinityBits : codec.largest_bits);
  const Floats zero = splat<float>(codec.zero_sign == 0 ? 0.0F : -0.0F);
  const auto nearest = [&](Floats value) {
    if (codec.is_bfloat16()) return as<float>(hn::ShiftLeft<16>(Bfloat16Lanes::round(value)));
    const Words bits = hn::Min(magnitude_of(value), splat<int32_t>(codec.largest_bits));
    const Floats anchor = as<float>(
        hn::Max(bits & splat<int32_t>(kInfinityBits), splat<int32_t>(codec.smallest_normal_bits)) +
        splat<int32_t>(codec.shift << kFractionBits));
    // Adding +0 turns -0 into +0, and adding -0 changes nothing.
    return hn::CopySignToAbs(as<float>(bits) + anchor - anchor, value) + zero;
  };
  int64_t at = 0;
  for (; at + kGroup <= count && codec.rounding == Rounding::kNearestEven; at += kGroup) {
    const Group group = load_group(values + at);
    if (HWY_UNLIKELY(exceeds(group, limit))) {
      round_by_lane(encoding, values + at, kGroup);
    } else {
      store_group({nearest(group.a), nearest(group.b), nearest(group.c), nearest(group.d)},
                  values + at, false);
    }
  }
  round_by_lane(encoding, values + at, count - at);
}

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
