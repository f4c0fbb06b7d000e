#pragma once

#include <cstdint>
#include <type_traits>

#include "format/exact.h"

namespace narrowcast {

/// The true sum of float64 values, as one long fixed-point number.
///
/// It takes fewer than 2^31 terms in a row, and up to 2^48 values through multiples and other sums.
class ExactSum {
 public:
  HOST_DEVICE void add(double value) {
    const Exact term = exact_value(value);
    if (note(term, value)) add_word(term.negative, term.significand, term.exponent);
  }

  /// Adds `value` so many `times`.
  HOST_DEVICE void add(double value, uint64_t times) {
    const Exact term = exact_value(value);
    if (times == 0 || !note(term, value)) return;
    const Uint128 product = term.significand * times;
    add_word(term.negative, static_cast<uint64_t>(product), term.exponent);
    add_word(term.negative, product >> 64, term.exponent + 64);
  }

  HOST_DEVICE void add(const ExactSum& other) {
    for (int i = other.lowest_; i <= other.highest_; ++i) digits_[i] += other.digits_[i];
    lowest_ = lesser(lowest_, other.lowest_);
    highest_ = greater(highest_, other.highest_);
    not_finite_ += other.not_finite_;
    all_negative_ = all_negative_ && other.all_negative_;
    carry();
  }

  /// The sum over `divisor`, in 128 bits whose last is set if any further one is. Ends this sum.
  template <class Divisor>
  HOST_DEVICE Exact finish(Divisor divisor) {
    if (not_finite_ != 0) return exact_value(not_finite_);
    const bool negative = carry() < 0;
    if (negative) {
      for (int i = lowest_; i <= highest_; ++i) digits_[i] = -digits_[i];
      carry();
    }
    while (highest_ >= lowest_ && digits_[highest_] == 0) --highest_;
    if (highest_ < lowest_) return Exact::of(all_negative_, 0);
    using Remainder = std::conditional_t<sizeof(Divisor) <= 4, uint64_t, Uint128>;
    return divide(negative, static_cast<Remainder>(divisor));
  }

 private:
  static constexpr int kDigitBits = 32;
  static constexpr int kDigitsOfTerm = 3;
  static constexpr int kLowestExponent = -1074;
  static constexpr int kDigits = (2046 + 64) / kDigitBits + kDigitsOfTerm + 1;

  /// Records a term's sign, or that it is not finite. Returns whether it has digits to add.
  HOST_DEVICE bool note(const Exact& term, double value) {
    all_negative_ = all_negative_ && term.negative;
    if (term.category != Category::kFinite) not_finite_ += value;
    return term.category == Category::kFinite;
  }

  /// `word` is below 2^64.
  HOST_DEVICE void add_word(bool negative, Uint128 word, int exponent) {
    const int position = exponent - kLowestExponent;
    const int first = position / kDigitBits;
    Uint128 rest = word << (position % kDigitBits);
    for (int i = first; i < first + kDigitsOfTerm; ++i, rest >>= kDigitBits) {
      const int64_t digit = static_cast<uint32_t>(rest);
      digits_[i] += negative ? -digit : digit;
    }
    lowest_ = lesser(lowest_, first);
    highest_ = greater(highest_, first + kDigitsOfTerm);
  }

  /// Brings every digit but the highest into [0, 2^32), and returns the highest.
  HOST_DEVICE int64_t carry() {
    for (int i = lowest_; i < highest_; ++i) {
      digits_[i + 1] += digits_[i] >> kDigitBits;
      digits_[i] &= 0xFFFFFFFF;
    }
    return digits_[highest_];
  }

  template <class Remainder>
  HOST_DEVICE Exact divide(bool negative, Remainder divisor) const {
    Uint128 quotient = 0;
    Remainder remainder = 0;
    uint64_t digit = 0;
    int i = highest_;
    for (;; --i) {
      remainder = remainder << kDigitBits | static_cast<uint64_t>(i >= lowest_ ? digits_[i] : 0);
      digit = static_cast<uint64_t>(remainder / divisor);
      remainder %= divisor;
      if (quotient >> (128 - kDigitBits) != 0) break;
      quotient = quotient << kDigitBits | digit;
    }
    const int room = 127 - highest_bit(quotient);
    bool inexact = remainder != 0 || static_cast<uint32_t>(digit << room) != 0;
    for (int below = lowest_; below < i; ++below) inexact = inexact || digits_[below] != 0;
    quotient = quotient << room | digit >> (kDigitBits - room) | (inexact ? 1 : 0);
    return Exact::of(negative, quotient, kLowestExponent + (i + 1) * kDigitBits - room);
  }

  int64_t digits_[kDigits] = {};
  int lowest_ = kDigits;
  int highest_ = 0;
  double not_finite_ = 0;
  bool all_negative_ = true;
};

}  // namespace narrowcast
