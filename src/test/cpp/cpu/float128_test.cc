#include "cpu/float128.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/error.h"

namespace narrowcast::cpu {
namespace {

std::string hex_of(Uint128 bits) {
  return text(std::hex, static_cast<uint64_t>(bits >> 64), '_', static_cast<uint64_t>(bits));
}

/// Exponents at both ends and around the middle, with fractions of long runs, which make ties.
Uint128 draw(std::mt19937_64& random) {
  const std::array<uint64_t, 7> exponents = {
      0,      random() % 120,   0x3FFF, 0x3FFF - random() % 130, 0x7FFE - random() % 3,
      0x7FFF, random() % 0x7FFF};
  const Uint128 ones = (Uint128{1} << 112) - 1;
  const Uint128 noise = (Uint128{random()} << 64 | random()) & ones;
  const int shift = static_cast<int>(random() % 113);
  const std::array<Uint128, 6> fractions = {0,
                                            noise,
                                            noise >> shift << shift,
                                            ones >> shift,
                                            ones >> shift << shift,
                                            Uint128{1} << 111 >> shift};
  const Uint128 head = random() % 2 << 15 | exponents[random() % exponents.size()];
  return head << 112 | fractions[random() % fractions.size()];
}

bool is_same(SoftFloat128 soft, Float128 expected) {
  return expected != expected ? soft != soft
                              : bit_cast<Uint128>(soft) == bit_cast<Uint128>(expected);
}

TEST(SoftFloat128, GivesTheBitsOfTheCompilersOwn) {
  if (std::is_same_v<Float128, SoftFloat128>) GTEST_SKIP() << "this compiler has none";
  std::mt19937_64 random(128);
  for (int trial = 0; trial < 300'000; ++trial) {
    const Uint128 left = draw(random);
    const Uint128 right = draw(random);
    const auto a = bit_cast<SoftFloat128>(left);
    const auto b = bit_cast<SoftFloat128>(right);
    const auto x = bit_cast<Float128>(left);
    const auto y = bit_cast<Float128>(right);
    const auto operands = [&] { return hex_of(left) + " and " + hex_of(right); };
    ASSERT_TRUE(is_same(a + b, x + y)) << operands();
    ASSERT_TRUE(is_same(a - b, x - y)) << operands();
    ASSERT_TRUE(is_same(a * b, x * y)) << operands();
    ASSERT_TRUE(is_same(a / b, x / y)) << operands();
    ASSERT_EQ((std::array{a == b, (a < b), (a > b)}), (std::array{x == y, (x < y), (x > y)}))
        << operands();
    const auto integer = static_cast<int64_t>(left);
    ASSERT_TRUE(is_same(integer, static_cast<Float128>(integer))) << integer;
  }
}

}  // namespace
}  // namespace narrowcast::cpu
