// Each operation finds at least 115 bits of its result, and sets the last if any further one would
// be set. That number rounds to 113 bits as the true result does, and `encode` does the rounding.

#include "cpu/float128.h"

namespace narrowcast::cpu {
namespace {

constexpr const Format& kFloat128 = kFormats[NCAST_FLOAT128];

/// The value, with the highest bit of a finite one's significand at 126, which leaves room for a
/// carry.
Exact aligned(Uint128 bits) {
  Exact value = decode(kFloat128, bits);
  if (value.category != Category::kFinite) return value;
  const int lift = 126 - highest_bit(value.significand);
  value.significand <<= lift;
  value.exponent -= lift;
  return value;
}

Uint128 sticky(Uint128 kept, bool has_more) { return kept | (has_more ? 1 : 0); }

bool is_either(Category category, const Exact& a, const Exact& b) {
  return a.category == category || b.category == category;
}

/// `large` has no less magnitude than `small`.
Exact sum(const Exact& large, const Exact& small) {
  const bool subtracts = large.negative != small.negative;
  if (is_either(Category::kNan, large, small) ||
      (small.category == Category::kInfinite && subtracts)) {
    return Exact::nan();
  }
  if (large.category == Category::kZero) return Exact::of(large.negative && small.negative, 0);
  if (large.category == Category::kInfinite || small.category == Category::kZero) return large;
  // Bits are lost only beyond a shift of 14, and then at most the highest one cancels.
  const int shift = lesser(large.exponent - small.exponent, 127);
  const Uint128 kept = small.significand >> shift;
  const Uint128 term = sticky(kept, kept << shift != small.significand);
  const Uint128 total = subtracts ? large.significand - term : large.significand + term;
  return Exact::of(large.negative && total != 0, total, large.exponent);
}

Exact product(const Exact& a, const Exact& b) {
  const bool negative = a.negative != b.negative;
  const bool has_zero = is_either(Category::kZero, a, b);
  if (is_either(Category::kNan, a, b)) return Exact::nan();
  if (is_either(Category::kInfinite, a, b))
    return has_zero ? Exact::nan() : Exact::infinity(negative);
  if (has_zero) return Exact::of(negative, 0);
  constexpr Uint128 kLow = ~uint64_t{0};
  // The factors have 127 bits, so the middle terms cannot overflow.
  const Uint128 low = (a.significand & kLow) * (b.significand & kLow);
  const Uint128 middle = (a.significand >> 64) * (b.significand & kLow) +
                         (a.significand & kLow) * (b.significand >> 64) + (low >> 64);
  const Uint128 high = (a.significand >> 64) * (b.significand >> 64) + (middle >> 64);
  return Exact::of(negative, sticky(high, ((middle | low) & kLow) != 0),
                   a.exponent + b.exponent + 128);
}

Exact quotient(const Exact& a, const Exact& b) {
  const bool negative = a.negative != b.negative;
  if (is_either(Category::kNan, a, b) ||
      (a.category == b.category && a.category != Category::kFinite)) {
    return Exact::nan();
  }
  if (a.category == Category::kInfinite || b.category == Category::kZero)
    return Exact::infinity(negative);
  if (a.category == Category::kZero || b.category == Category::kInfinite)
    return Exact::of(negative, 0);
  constexpr int kBits = 117;
  Uint128 bits = 0;
  Uint128 rest = a.significand;
  for (int i = 0; i < kBits; ++i) {
    const bool fits = rest >= b.significand;
    bits = bits << 1 | (fits ? 1 : 0);
    rest = (fits ? rest - b.significand : rest) << 1;
  }
  return Exact::of(negative, sticky(bits, rest != 0), a.exponent - b.exponent - (kBits - 1));
}

}  // namespace

SoftFloat128::SoftFloat128(const Exact& value)
    : code(encode(Encoding::nearest(kFloat128), value, 0)) {}

SoftFloat128 SoftFloat128::operator+(SoftFloat128 other) const {
  if (magnitude() < other.magnitude()) return other + *this;
  return SoftFloat128(sum(aligned(code), aligned(other.code)));
}

SoftFloat128 SoftFloat128::operator*(SoftFloat128 other) const {
  return SoftFloat128(product(aligned(code), aligned(other.code)));
}

SoftFloat128 SoftFloat128::operator/(SoftFloat128 other) const {
  return SoftFloat128(quotient(aligned(code), aligned(other.code)));
}

}  // namespace narrowcast::cpu
