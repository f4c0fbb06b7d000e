#pragma once

#include <cstdint>

#include "format/format.h"
#include "narrowcast/arithmetic.h"

namespace narrowcast {

enum class Rounding : uint8_t {
  kDefault = NCAST_ROUND_DEFAULT,
  kNearestEven = NCAST_ROUND_NEAREST_EVEN,
  kNearestAway = NCAST_ROUND_NEAREST_AWAY,
  kTowardZero = NCAST_ROUND_TOWARD_ZERO,
  kStochastic = NCAST_ROUND_STOCHASTIC,
  kViaFloat16 = NCAST_ROUND_VIA_FLOAT16,
};

enum class Overflow : uint8_t {
  kDefault = NCAST_OVERFLOW_DEFAULT,
  kSaturate = NCAST_OVERFLOW_SATURATE,
  kNonFinite = NCAST_OVERFLOW_NON_FINITE,
};

/// A target format and how values get into it. Neither rule is `kDefault`.
struct Encoding {
  Format format;
  Rounding rounding;
  Overflow overflow;
  uint64_t seed;

  /// Nearest-even, and the format's own overflow rule.
  HOST_DEVICE static constexpr Encoding nearest(const Format& format) {
    return {format, Rounding::kNearestEven,
            format.has_infinity() ? Overflow::kNonFinite : Overflow::kSaturate, 0};
  }

  /// Whether the machine's own conversion follows these rules.
  HOST_DEVICE constexpr bool is_ieee_default() const {
    return rounding == Rounding::kNearestEven && overflow == Overflow::kNonFinite;
  }

  HOST_DEVICE constexpr bool rounds_to_nearest() const {
    return rounding != Rounding::kTowardZero && rounding != Rounding::kStochastic;
  }

  /// The code of a positive value that is too large. Setting its sign bit gives a negative one's.
  template <class Word>
  HOST_DEVICE constexpr Word overflow_code() const {
    if (overflow == Overflow::kSaturate) return format.largest_code<Word>();
    return format.has_infinity() ? format.largest_code<Word>() + 1 : format.nan_code<Word>();
  }

  /// Whether overflow gives NaN, whose one code takes no sign.
  HOST_DEVICE constexpr bool overflows_to_nan() const {
    return overflow == Overflow::kNonFinite && format.has_nan() && !format.has_infinity();
  }
};

/// Whether the backends' upcast helpers read this format.
HOST_DEVICE constexpr bool has_vector_path(const Format& format) {
  return format.is_float() && format.bits >= 8 && format.bits <= 32;
}

/// Whether their downcast helpers write this encoding.
HOST_DEVICE constexpr bool has_vector_path(const Encoding& encoding) {
  return has_vector_path(encoding.format) &&
         (encoding.format.id != NCAST_FLOAT32 || encoding.is_ieee_default());
}

/// The 32 random bits that stochastic rounding uses for element `index`.
///
/// SplitMix64 turns the seed and the index's high half into a key. Two rounds of MurmurHash3's
/// finalizer mix the low half with it; those need only 32-bit multiplies, which vector units have.
class Noise {
 public:
  HOST_DEVICE Noise(uint64_t seed, int64_t index) {
    key_ = seed + ((static_cast<uint64_t>(index) >> 32) + 1) * 0x9E3779B97F4A7C15;
    key_ = (key_ ^ (key_ >> 30)) * 0xBF58476D1CE4E5B9;
    key_ = (key_ ^ (key_ >> 27)) * 0x94D049BB133111EB;
    key_ ^= key_ >> 31;
  }

  /// The bits of the index that has the constructor's high half and this low half.
  HOST_DEVICE uint32_t at(uint32_t low) const {
    return mix(mix(low ^ static_cast<uint32_t>(key_)) + static_cast<uint32_t>(key_ >> 32));
  }

  HOST_DEVICE static uint32_t of(const Encoding& encoding, int64_t index) {
    if (encoding.rounding != Rounding::kStochastic) return 0;
    return Noise(encoding.seed, index).at(static_cast<uint32_t>(index));
  }

  /// The index for the rounding that follows step `step` of a fold; step 0 is the final cast.
  HOST_DEVICE static int64_t index_at_step(int64_t index, int step) {
    return static_cast<int64_t>(static_cast<uint64_t>(index) + (static_cast<uint64_t>(step) << 48));
  }

 private:
  HOST_DEVICE static uint32_t mix(uint32_t x) {
    x = (x ^ (x >> 16)) * 0x85EBCA6B;
    x = (x ^ (x >> 13)) * 0xC2B2AE35;
    return x ^ (x >> 16);
  }

  uint64_t key_;
};

}  // namespace narrowcast
