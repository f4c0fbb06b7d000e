#include "net/hmac.h"

#include <algorithm>
#include <string>

#include "format/portability.h"

namespace narrowcast::net {
namespace {

constexpr size_t kBlockBytes = 64;

/// The first 32 fraction bits of the `degree`th roots of the first primes, as the standard defines
/// its constants.
template <size_t kCount>
constexpr std::array<uint32_t, kCount> root_fractions(int degree) {
  std::array<uint32_t, kCount> fractions{};
  size_t found = 0;
  for (uint32_t number = 2; found < kCount; ++number) {
    bool is_prime = true;
    for (uint32_t divisor = 2; divisor * divisor <= number; ++divisor) {
      is_prime = is_prime && number % divisor != 0;
    }
    if (!is_prime) continue;
    uint64_t root = 0;
    for (int bit = 35; bit >= 0; --bit) {
      const uint64_t trial = root | uint64_t{1} << bit;
      Uint128 power = 1;
      for (int i = 0; i < degree; ++i) power *= trial;
      if (power <= Uint128{number} << (32 * degree)) root = trial;
    }
    fractions[found++] = static_cast<uint32_t>(root);
  }
  return fractions;
}

using State = std::array<uint32_t, 8>;
constexpr State kInitialState = root_fractions<8>(2);
constexpr std::array<uint32_t, 64> kRoundConstants = root_fractions<64>(3);

uint32_t rotate(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

void compress(State& state, const char* block) {
  std::array<uint32_t, 64> schedule{};
  for (size_t i = 0; i < kBlockBytes; ++i) {
    schedule[i / 4] = schedule[i / 4] << 8 | static_cast<uint8_t>(block[i]);
  }
  for (size_t i = 16; i < 64; ++i) {
    const uint32_t far = schedule[i - 15];
    const uint32_t near = schedule[i - 2];
    schedule[i] = schedule[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) +
                  schedule[i - 7] + (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
  }
  State work = state;
  for (size_t i = 0; i < 64; ++i) {
    const auto [a, b, c, d, e, f, g, h] = work;
    const uint32_t first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) +
                           ((e & f) ^ (~e & g)) + kRoundConstants[i] + schedule[i];
    const uint32_t second =
        (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    work = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += work[i];
}

std::string to_string(const Digest& digest) { return {digest.begin(), digest.end()}; }

}  // namespace

Digest sha256(std::string_view message) {
  std::string padded(message);
  padded += '\x80';
  while (padded.size() % kBlockBytes != kBlockBytes - 8) padded += '\0';
  for (int shift = 56; shift >= 0; shift -= 8) {
    padded += static_cast<char>(uint64_t{message.size()} * 8 >> shift);
  }
  State state = kInitialState;
  for (size_t at = 0; at < padded.size(); at += kBlockBytes) compress(state, &padded[at]);
  Digest digest{};
  for (size_t i = 0; i < digest.size(); ++i) {
    digest[i] = static_cast<uint8_t>(state[i / 4] >> (24 - i % 4 * 8));
  }
  return digest;
}

Digest hmac_sha256(std::string_view key, std::string_view message) {
  std::string inner = key.size() > kBlockBytes ? to_string(sha256(key)) : std::string(key);
  inner.resize(kBlockBytes);
  std::string outer = inner;
  for (char& byte : inner) byte ^= 0x36;
  for (char& byte : outer) byte ^= 0x5C;
  return sha256(outer + to_string(sha256(inner.append(message))));
}

bool same_digest(const Digest& a, const Digest& b) {
  volatile uint8_t difference = 0;
  for (size_t i = 0; i < a.size(); ++i) difference = difference | (a[i] ^ b[i]);
  return difference == 0;
}

}  // namespace narrowcast::net
