#pragma once

#include <cstdint>

#include "format/portability.h"

/// Exact sums in two float64 values, which hold all but terms that are some 2^50 apart.
///
/// Nothing here branches on a value, so loops of it vectorize. NaN stands for "not known": the
/// caller then takes `ExactSum`, which also sorts out the terms that are not finite.
namespace narrowcast {

/// Whether `sum`, the float64 sum of `a` and `b`, lost nothing. False if it is not finite.
HOST_DEVICE bool is_exact_sum(double a, double b, double sum) {
  return (sum - a == b) & (sum - b == a);
}

/// How far `sum`, the float64 sum of `a` and `b`, lies above the true one (Knuth's TwoSum).
HOST_DEVICE double excess_of(double a, double b, double sum) {
  const double b_taken = sum - a;
  return ((sum - b_taken) - a) + (b_taken - b);
}

/// `a + b`, with its last bit set if it is inexact, so that a later rounding sees the true sum.
HOST_DEVICE double add_to_odd(double a, double b) {
  const double sum = a + b;
  const double excess = excess_of(a, b, sum);
  const uint64_t inexact = __builtin_fabs(excess) > 0 ? 1 : 0;
  const uint64_t grew = (excess > 0) == (sum > 0) ? inexact : 0;
  return bit_cast<double>((bit_cast<uint64_t>(sum) - grew) | inexact);
}

HOST_DEVICE double nan_unless(bool is_known, double value) {
  return bit_cast<double>(bit_cast<uint64_t>(value) | (is_known ? 0 : ~uint64_t{0}));
}

/// The number `sum` - `excess`. Start it as `{first_term, 0}`.
///
/// The small part is subtracted, since -0 - 0 is -0 where -0 + 0 would be +0.
struct CompensatedSum {
  double sum;
  double excess;

  HOST_DEVICE CompensatedSum plus(double term) const {
    const double next = sum + term;
    return {next, add_exactly(excess, excess_of(sum, term, next))};
  }

  /// A number that rounds, to 53 bits or fewer, as the true quotient does.
  ///
  /// The quotient is `estimate` - `remainder` / `divisor`, and only that last division rounds. It
  /// gives a step or so of `estimate`, where every tie is a number of a few bits. `divisor` times
  /// such a number is a float64, and no other float64 divides to it, so no tie is made or lost.
  HOST_DEVICE CompensatedSum over(double divisor) const {
    const double whole = sum - excess;
    const double estimate = whole / divisor;
    const double remainder =
        add_exactly(__builtin_fma(estimate, divisor, -whole), excess_of(sum, -excess, whole));
    const bool may_underflow = is_either_tiny(whole, remainder);
    return {estimate, nan_unless(!may_underflow, remainder / divisor)};
  }

  /// The product with a power of two that is at most 1.
  HOST_DEVICE CompensatedSum scaled(double factor) const {
    const bool may_underflow = is_either_tiny(sum, excess);
    return {sum * factor, nan_unless(!may_underflow, excess * factor)};
  }

  HOST_DEVICE CompensatedSum divided_by(int32_t count) const {
    if (count == 1) return *this;
    if ((count & (count - 1)) != 0) return over(count);
    return scaled(bit_cast<double>(
        static_cast<uint64_t>(1023 - highest_bit(static_cast<uint64_t>(count))) << 52));
  }

  HOST_DEVICE double nearest() const { return sum - excess; }

  /// Rounded to odd: any later rounding to 51 bits or fewer is then the only one that counts.
  HOST_DEVICE double odd() const {
    const double rounded = add_to_odd(sum, -excess);
    return nan_unless(rounded - rounded == 0, rounded);
  }

  HOST_DEVICE double unrounded() const { return nan_unless(excess == 0, sum); }

 private:
  HOST_DEVICE static double add_exactly(double a, double b) {
    return nan_unless(is_exact_sum(a, b, a + b), a + b);
  }

  HOST_DEVICE static bool is_either_tiny(double a, double b) {
    return ((__builtin_fabs(a) < 0x1p-900) & (a != 0)) |
           ((__builtin_fabs(b) < 0x1p-900) & (b != 0));
  }
};

/// How a `CompensatedSum` becomes one float64 whose cast is that of the true value.
enum class Narrowing : uint8_t { kNearest, kOdd, kUnrounded };

HOST_DEVICE double narrow(const CompensatedSum& value, Narrowing narrowing) {
  if (narrowing == Narrowing::kNearest) return value.nearest();
  return narrowing == Narrowing::kOdd ? value.odd() : value.unrounded();
}

}  // namespace narrowcast
