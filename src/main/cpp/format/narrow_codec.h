#pragma once

#include <cstdint>

#include "format/encoding.h"
#include "format/format.h"

namespace narrowcast {

// The fields of a float32.
constexpr uint32_t kSignMask = 0x80000000;
constexpr uint32_t kMagnitudeMask = 0x7FFFFFFF;
constexpr uint32_t kInfinityBits = 0x7F800000;
constexpr uint32_t kNanBits = 0x7FC00000;
constexpr int kFractionBits = 23;

HOST_DEVICE uint32_t bits_of(float value) { return bit_cast<uint32_t>(value); }
HOST_DEVICE float float_of(uint32_t bits) { return bit_cast<float>(bits); }

HOST_DEVICE constexpr uint32_t power_of_two_bits(int exponent) {
  return static_cast<uint32_t>(exponent + 127) << kFractionBits;
}

HOST_DEVICE float canonical(float value) { return value != value ? float_of(kNanBits) : value; }

HOST_DEVICE double canonical(double value) {
  return value != value ? bit_cast<double>(uint64_t{0x7FF8000000000000}) : value;
}

/// Narrows toward zero and sets the last bit if any was lost, so that a later rounding to 22 bits
/// or fewer is the only one that counts.
HOST_DEVICE float round_to_odd_float(double value) {
  const auto nearest = static_cast<float>(value);
  const double back = nearest;
  // In 64 bits, like the comparisons, so that a loop of this vectorizes.
  const uint64_t grew = __builtin_fabs(back) > __builtin_fabs(value) ? 1 : 0;
  const uint64_t inexact = back != value ? 1 : 0;
  return float_of(static_cast<uint32_t>((bits_of(nearest) - grew) | inexact));
}

/// Converts between float32 and one float format of at most 16 bits, with the bits of `exact.h`.
///
/// The format is data, not a template argument, so one compiled loop serves them all. Nothing
/// branches on a value, so such loops vectorize. The fields are public for the vector paths.
struct NarrowCodec {
  int sign_shift;  ///< From a code's sign bit up to float32's.
  int shift;       ///< From a code's fraction up to float32's.
  uint32_t sign_bit;
  uint32_t largest_code;
  /// The largest 8-bit code that stays finite when its fields are moved into float16's.
  uint32_t largest_via_float16;
  uint32_t nan_code;
  uint32_t infinity_code;  ///< Matches no magnitude if there is none.
  uint32_t overflow_code;
  uint32_t overflow_sign;  ///< `sign_bit`, or 0 if an overflow is NaN.
  uint32_t zero_sign;      ///< `sign_bit`, or 0 if there is no -0.
  uint32_t rebias;         ///< Added to a shifted normal code, gives its float32 bits.
  uint32_t smallest_normal_bits;
  uint32_t largest_bits;
  Rounding rounding;

  HOST_DEVICE explicit NarrowCodec(const Encoding& encoding) {
    const Format& format = encoding.format;
    sign_shift = 32 - format.bits;
    shift = kFractionBits - format.fraction_bits;
    sign_bit = format.sign_bit<uint32_t>();
    largest_code = format.largest_code<uint32_t>();
    largest_via_float16 = lesser(largest_code, (31U << format.fraction_bits) - 1);
    nan_code = format.nan_code<uint32_t>();
    infinity_code = format.has_infinity() ? largest_code + 1 : sign_bit;
    overflow_code = encoding.overflow_code<uint32_t>();
    overflow_sign = encoding.overflows_to_nan() ? 0 : sign_bit;
    zero_sign = format.has_minus_zero() ? sign_bit : 0;
    rebias = power_of_two_bits(-format.bias);
    smallest_normal_bits = power_of_two_bits(1 - format.bias);
    largest_bits = (largest_code << shift) + rebias;
    rounding = encoding.rounding;
    constexpr uint32_t kHalf = 0x80000000;
    push_if_odd_ = rounding == Rounding::kNearestEven ? 1 : 0;
    push_ = encoding.rounds_to_nearest() ? kHalf - push_if_odd_ : 0;
    push_via_float16_ = rounding == Rounding::kViaFloat16 ? kHalf : 0;
    finite_limit_ = rounding == Rounding::kTowardZero ? largest_code : ~0U;
  }

  /// A codec for decoding.
  HOST_DEVICE explicit NarrowCodec(const Format& format) : NarrowCodec(Encoding::nearest(format)) {}

  HOST_DEVICE bool is_bfloat16() const { return rebias == 0; }
  HOST_DEVICE bool saturates() const { return overflow_code == largest_code && overflow_sign != 0; }

  /// The value of a code. Every NaN is the canonical one.
  HOST_DEVICE float decode(uint32_t code) const {
    const uint32_t magnitude = code & (sign_bit - 1);
    // Read as normal, a subnormal code gains half of the smallest normal and has half its step.
    const float as_normal = float_of((magnitude << shift) + rebias);
    const float as_subnormal = as_normal + as_normal - float_of(smallest_normal_bits);
    uint32_t bits = bits_of(is_bfloat16() ? as_normal : lesser(as_normal, as_subnormal));
    bits = magnitude == infinity_code ? kInfinityBits : bits;
    const bool is_nan = ((magnitude > largest_code) & (magnitude != infinity_code)) |
                        ((code == sign_bit) & (zero_sign == 0));
    return float_of(is_nan ? kNanBits : bits | (code & sign_bit) << sign_shift);
  }

  /// The code of a value. `noise` is 0 unless the rounding is stochastic.
  HOST_DEVICE uint32_t encode(float value, uint32_t noise) const {
    const uint32_t absolute = bits_of(value) & kMagnitudeMask;
    const uint32_t binade = greater(absolute >> kFractionBits, 1U);
    const uint32_t normal_binade = smallest_normal_bits >> kFractionBits;
    const uint32_t clamped = lesser(binade, normal_binade);
    const uint32_t aligned = absolute - ((clamped - 1) << kFractionBits);
    const uint32_t drop = shift + normal_binade - clamped;
    const uint32_t kept = aligned >> lesser(drop, 31U);
    const uint32_t dropped =
        (aligned << (32 - lesser(drop, 32U))) >> lesser(greater(drop, 32U) - 32, 31U);
    const uint32_t push = noise + push_toward_next_code(kept, binade, drop);
    uint32_t magnitude = kept + (((dropped >> 1) + (push >> 1) + (dropped & push & 1)) >> 31);

    magnitude = absolute == kInfinityBits ? ~0U : lesser(magnitude, finite_limit_);
    uint32_t sign = magnitude == 0 ? zero_sign : sign_bit;
    sign = magnitude > largest_code ? overflow_sign : sign;
    magnitude = magnitude > largest_code ? overflow_code : magnitude;
    return absolute > kInfinityBits ? nan_code : magnitude | (sign & bits_of(value) >> sign_shift);
  }

  /// `decode(encode(value))` in fewer steps, for the roundings to nearest. Any NaN may come back.
  HOST_DEVICE float round_to_nearest(float value) const {
    const uint32_t absolute = bits_of(value) & kMagnitudeMask;
    const uint32_t nudged = nudge(lesser(absolute, kInfinityBits - 1));
    const float anchor = anchor_for(lesser(nudged, largest_bits));
    uint32_t bits = is_bfloat16() ? (nudged + 0x7FFF + (nudged >> 16 & 1)) & 0xFFFF0000
                                  : bits_of(float_of(nudged) + anchor - anchor);
    bits = bits > largest_bits ? bits_of(decode(overflow_code)) : bits;
    const uint32_t sign = bits == 0 ? zero_sign << sign_shift : kSignMask;
    return absolute > kInfinityBits ? decode(nan_code) : float_of(bits | (sign & bits_of(value)));
  }

  /// Moves a finite magnitude so that nearest-even rounds it as this codec's rule does.
  HOST_DEVICE uint32_t nudge(uint32_t absolute) const {
    // Every tie is an even float16, so it is reached from half a float16 step below.
    const uint32_t via_float16 = greater(absolute + 0x1000, bits_of(float_of(absolute) + 0x1p-25F));
    return (rounding == Rounding::kViaFloat16 ? via_float16 : absolute) |
           (rounding == Rounding::kNearestEven ? 0 : 1);
  }

  /// The power of two whose float32 step is this format's step at `absolute`: adding it rounds.
  HOST_DEVICE float anchor_for(uint32_t absolute) const {
    return float_of(greater(absolute & kInfinityBits, smallest_normal_bits) +
                    (static_cast<uint32_t>(shift) << kFractionBits));
  }

 private:
  /// What to add to the dropped bits, as a fraction of 2^32, so that a carry means rounding up.
  HOST_DEVICE uint32_t push_toward_next_code(uint32_t kept, uint32_t binade, uint32_t drop) const {
    constexpr uint32_t kSmallestFloat16Binade = 113;
    const uint32_t float16_drop =
        13 + kSmallestFloat16Binade - lesser(binade, kSmallestFloat16Binade);
    return push_ + (kept & push_if_odd_) + (push_via_float16_ >> ((drop - float16_drop) & 31));
  }

  // The rounding as numbers, since a loop that compares it is not vectorized.
  uint32_t push_;
  uint32_t push_if_odd_;
  uint32_t push_via_float16_;
  uint32_t finite_limit_;
};

}  // namespace narrowcast
