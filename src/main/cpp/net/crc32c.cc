#include "net/crc32c.h"

#include <cstring>

#include "os/processor.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#define NARROWCAST_WITH_CRC [[gnu::target("sse4.2,crc32")]]
#else
#include <arm_acle.h>
#define NARROWCAST_WITH_CRC [[gnu::target("+crc")]]
#endif

namespace narrowcast::net {
namespace {

using Byte = unsigned char;

constexpr size_t kWord = sizeof(uint64_t);

// The functions here work on the register, which is the CRC's complement.

uint32_t add_bytes(uint32_t state, const Byte* data, size_t bytes) {
  constexpr uint32_t kReversedPolynomial = 0x82f63b78;
  for (size_t i = 0; i < bytes; ++i) {
    state ^= data[i];
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ (kReversedPolynomial & -(state & 1));
  }
  return state;
}

NARROWCAST_WITH_CRC inline uint32_t add_word(uint32_t state, const Byte* data) {
  uint64_t word = 0;
  std::memcpy(&word, data, kWord);
#if defined(__x86_64__)
  return static_cast<uint32_t>(_mm_crc32_u64(state, word));
#else
  return __crc32cd(state, word);
#endif
}

NARROWCAST_WITH_CRC uint32_t add_words(uint32_t state, const Byte* data, size_t bytes) {
  for (size_t i = 0; i < bytes; i += kWord) state = add_word(state, data + i);
  return state;
}

NARROWCAST_WITH_CRC std::array<uint32_t, 3> three_crcs(const Byte* data, size_t bytes_each) {
  uint32_t a = ~0U;
  uint32_t b = ~0U;
  uint32_t c = ~0U;
  for (size_t i = 0; i < bytes_each; i += kWord) {
    a = add_word(a, data + i);
    b = add_word(b, data + bytes_each + i);
    c = add_word(c, data + 2 * bytes_each + i);
  }
  return {~a, ~b, ~c};
}

}  // namespace

uint32_t crc32c(const void* data, size_t bytes, uint32_t crc) {
  const auto* start = static_cast<const Byte*>(data);
  const size_t in_words = os::has_crc32c_instruction() ? bytes / kWord * kWord : 0;
  const uint32_t state = in_words != 0 ? add_words(~crc, start, in_words) : ~crc;
  return ~add_bytes(state, start + in_words, bytes - in_words);
}

std::array<uint32_t, 3> crc32c_of_thirds(const void* data, size_t bytes) {
  const auto* start = static_cast<const Byte*>(data);
  const size_t third = bytes / (3 * kWord) * kWord;
  std::array<uint32_t, 3> crcs =
      os::has_crc32c_instruction() ? three_crcs(start, third)
                                   : std::array{crc32c(start, third), crc32c(start + third, third),
                                                crc32c(start + 2 * third, third)};
  crcs[2] = crc32c(start + 3 * third, bytes - 3 * third, crcs[2]);
  return crcs;
}

}  // namespace narrowcast::net
