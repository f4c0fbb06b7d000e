#pragma once

#include <cstdint>

#include "format/exact.h"

namespace narrowcast::cpu {

/// IEEE binary128 in integer arithmetic, rounding to nearest-even.
class SoftFloat128 {
 public:
  SoftFloat128() = default;

  /// Implicit, as it is for the types that this stands in for.
  SoftFloat128(int64_t integer) : SoftFloat128(Exact::of(integer)) {}

  SoftFloat128 operator-() const { return bit_cast<SoftFloat128>(code ^ kSign); }
  SoftFloat128 operator+(SoftFloat128 other) const;
  SoftFloat128 operator-(SoftFloat128 other) const { return *this + -other; }
  SoftFloat128 operator*(SoftFloat128 other) const;
  SoftFloat128 operator/(SoftFloat128 other) const;
  SoftFloat128& operator+=(SoftFloat128 other) { return *this = *this + other; }
  SoftFloat128& operator/=(SoftFloat128 other) { return *this = *this / other; }

  bool operator==(SoftFloat128 other) const {
    return is_ordered_with(other) && key() == other.key();
  }
  bool operator!=(SoftFloat128 other) const { return !(*this == other); }
  bool operator<(SoftFloat128 other) const { return is_ordered_with(other) && key() < other.key(); }
  bool operator>(SoftFloat128 other) const { return other < *this; }

  /// Public, since GCC warns of `load` and `bit_cast` for a class with private data.
  Uint128 code;

 private:
  static constexpr Uint128 kSign = Uint128{1} << 127;
  static constexpr Uint128 kInfinity = Uint128{0x7FFF} << 112;

  explicit SoftFloat128(const Exact& value);

  Uint128 magnitude() const { return code & ~kSign; }

  bool is_ordered_with(SoftFloat128 other) const {
    return magnitude() <= kInfinity && other.magnitude() <= kInfinity;
  }

  /// In the order of the values, with both zeros equal.
  Int128 key() const { return static_cast<Int128>(code >= kSign ? -magnitude() : magnitude()); }
};

// Apple's compilers have no type for binary128: `long double` is float80 or float64 there. Those
// for Windows disagree with each other's runtimes on how to pass one.
#if __LDBL_MANT_DIG__ == 113
using Float128 = long double;
#elif defined(__ELF__)
using Float128 = __float128;
#else
using Float128 = SoftFloat128;
#endif

}  // namespace narrowcast::cpu
