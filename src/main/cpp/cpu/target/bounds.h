#pragma once

#include <cstdint>
#include <type_traits>

#include "cpu/target/simd_lanes.h"
#include "cpu/target/upward.h"

/// Interval arithmetic for sums: two running sums, with the true one between them.
namespace narrowcast::cpu::NARROWCAST_TARGET {

/// Bounds of a vector of sums. Rounding the negated sum up is rounding the sum down, so one
/// rounding mode serves both. They are equal until an addition is inexact, so a tie stays a tie.
template <class V>
struct Bounds {
  V upper;
  V minus_lower;

  HWY_INLINE void start(V term) { set(term, hn::Neg(term)); }
  HWY_INLINE void assign(const Bounds& other) { set(other.upper, other.minus_lower); }

  HWY_INLINE void add(const Upward& up, V term) {
    set(up.add(upper, term), up.subtract(minus_lower, term));
  }

  /// `factor` is positive, as is `divisor` below.
  HWY_INLINE void multiply(const Upward& up, V factor) {
    set(up.multiply(upper, factor), up.multiply(minus_lower, factor));
  }

  HWY_INLINE void divide(const Upward& up, V divisor) {
    set(up.divide(upper, divisor), up.divide(minus_lower, divisor));
  }

  /// A zero here is +0. Rounding up gives `upper` the zero that rounding to nearest would.
  HWY_INLINE V lower() const { return hn::Zero(hn::DFromV<V>()) - minus_lower; }

  /// Where the bounds are one finite number.
  HWY_INLINE auto is_tight() const { return upper + minus_lower == hn::Zero(hn::DFromV<V>()); }

 private:
  /// Field by field: GCC copies a whole struct of vectors with `memcpy`.
  HWY_INLINE void set(V new_upper, V new_minus_lower) {
    upper = new_upper;
    minus_lower = new_minus_lower;
  }
};

/// Bounds of a float32 vector's worth of sums, in float64.
struct WideBounds {
  Bounds<Doubles> low;
  Bounds<Doubles> high;

  HWY_INLINE void start(Widened term) {
    low.start(term.low);
    high.start(term.high);
  }

  HWY_INLINE void assign(const WideBounds& other) {
    low.assign(other.low);
    high.assign(other.high);
  }

  HWY_INLINE void add(const Upward& up, Widened term) {
    low.add(up, term.low);
    high.add(up, term.high);
  }
};

HWY_INLINE bool are_tight(const WideBounds& a, const WideBounds& b, const WideBounds& c,
                          const WideBounds& d) {
  const auto tight = [](const WideBounds& one) {
    return hn::And(one.low.is_tight(), one.high.is_tight());
  };
  return hn::AllTrue(Tag<double>(),
                     hn::And(hn::And(tight(a), tight(b)), hn::And(tight(c), tight(d))));
}

/// Two float32 vectors whose casts are those of a vector's bounds.
struct Ends {
  Floats lower;
  Floats upper;

  /// Below a negative number all is negative, and so is a zero below -0.
  HWY_INLINE Ends(Floats low, Floats high)
      : lower(hn::OrAnd(low, high, splat_bits(kSignMask))), upper(high) {}

  HWY_INLINE explicit Ends(const Bounds<Floats>& bounds) : Ends(bounds.lower(), bounds.upper) {}

  /// Rounds to nearest, so it serves a float32 output only. `ReducePlan::can_divide_in` says why
  /// the division's own rounding does no harm.
  HWY_INLINE Ends(const WideBounds& bounds, Doubles divisor)
      : Ends(to_floats({bounds.low.lower() / divisor, bounds.high.lower() / divisor}),
             to_floats({bounds.low.upper / divisor, bounds.high.upper / divisor})) {}
};

/// A finite `sum` over a small whole `divisor`, to nearest, in a fifth of a division's time.
///
/// The estimate's remainder is exact, so the correction is off by some 2^-53 of a step. Such a
/// quotient is never that near to a tie.
HWY_INLINE Doubles divide_finite(Doubles sum, Doubles divisor, Doubles inverse) {
  const Doubles estimate = sum * inverse;
  return hn::NegMulAdd(hn::MulSub(estimate, divisor, sum), inverse, estimate);
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
