#pragma once

#include <cstdint>

#include "format/packing.h"
#include "format/portability.h"
#include "narrowcast/types.h"

namespace narrowcast {

enum class Kind : uint8_t { kBool, kSigned, kUnsigned, kFloat, kComplex, kScale };

/// Which codes of a float format are not finite.
enum class Specials : uint8_t {
  kNone,
  kIeee,             ///< The top exponent holds the infinities and the NaNs.
  kAllOnes,          ///< The largest magnitude is NaN.
  kMinusZero,        ///< The code of -0 is NaN.
  kTopAndMinusZero,  ///< The top exponent and the code of -0 are NaN.
};

/// One row of the type table.
struct Format {
  uint8_t id;
  Kind kind;
  Specials specials;
  uint8_t exponent_bits;
  uint8_t fraction_bits;
  int16_t bits;
  int16_t bias;

  HOST_DEVICE constexpr bool is_integer() const {
    return kind == Kind::kSigned || kind == Kind::kUnsigned;
  }
  HOST_DEVICE constexpr bool is_float() const { return kind == Kind::kFloat; }
  HOST_DEVICE constexpr bool is_complex() const { return kind == Kind::kComplex; }
  HOST_DEVICE constexpr bool is_float8() const { return is_float() && bits == 8; }
  HOST_DEVICE constexpr bool is_narrow_float() const { return is_float() && bits < 32; }
  HOST_DEVICE constexpr bool has_infinity() const { return specials == Specials::kIeee; }
  HOST_DEVICE constexpr bool has_nan() const { return specials != Specials::kNone; }
  HOST_DEVICE constexpr bool has_minus_zero() const {
    return specials != Specials::kMinusZero && specials != Specials::kTopAndMinusZero;
  }

  HOST_DEVICE constexpr Packing packing() const { return {bits}; }
  HOST_DEVICE constexpr bool is_packed() const { return packing().is_packed(); }
  HOST_DEVICE constexpr int64_t bytes_for(int64_t count) const {
    return packing().bytes_for(count);
  }

  // The codes of a float format. `Word` is an unsigned type that holds them.

  template <class Word>
  HOST_DEVICE constexpr Word sign_bit() const {
    return Word{1} << (exponent_bits + fraction_bits);
  }

  template <class Word>
  HOST_DEVICE constexpr Word largest_code() const {
    if (specials == Specials::kIeee || specials == Specials::kTopAndMinusZero) {
      return sign_bit<Word>() - (Word{1} << fraction_bits) - 1;
    }
    return sign_bit<Word>() - (specials == Specials::kAllOnes ? 2 : 1);
  }

  /// The one code that every NaN becomes; the largest value where there is no NaN.
  template <class Word>
  HOST_DEVICE constexpr Word nan_code() const {
    if (!has_minus_zero()) return sign_bit<Word>();
    if (!has_infinity()) return sign_bit<Word>() - 1;
    return largest_code<Word>() + 1 + (Word{1} << (fraction_bits - 1));
  }

  /// The exponent of the largest finite value.
  HOST_DEVICE constexpr int max_exponent() const {
    const bool top_is_special =
        specials == Specials::kIeee || specials == Specials::kTopAndMinusZero;
    return (1 << exponent_bits) - (top_is_special ? 2 : 1) - bias;
  }

  /// The exponent of the smallest subnormal value.
  HOST_DEVICE constexpr int min_exponent() const { return 1 - bias - fraction_bits; }
};

#define NARROWCAST_FORMAT_ROW(constant, id, name, kind, bits, exponent, fraction, bias, specials) \
  Format{id, Kind::kind, Specials::specials, exponent, fraction, bits, bias},
inline constexpr Format kFormats[] = {NCAST_TYPE_TABLE(NARROWCAST_FORMAT_ROW)};
#undef NARROWCAST_FORMAT_ROW

/// A row as a constant, which device code can use too.
template <int kId>
HOST_DEVICE constexpr Format format_of() {
  constexpr Format kRow = kFormats[kId];
  return kRow;
}

const char* name_of(const Format& format);

/// The format of each half of a complex element; any other format is its own part.
inline const Format& part_of(const Format& format) {
  if (!format.is_complex()) return kFormats[format.id];
  const Format* part = kFormats;
  while (!part->is_float() || part->fraction_bits != format.fraction_bits) ++part;
  return *part;
}

/// Whether every value of `narrow` is a value of `wide`.
bool holds_every_value(const Format& wide, const Format& narrow);

}  // namespace narrowcast
