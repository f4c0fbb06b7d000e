#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "format/portability.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {

template <class Word>
WordSurvey survey_words(const void* words, int64_t count, Word mask) {
  // Each lane counts in a word of the data's own width, and is emptied before a byte could wrap.
  constexpr int kLanes = 128 / sizeof(Word);
  constexpr int64_t kMostRounds = 255;
  WordSurvey result{0, 0};
  int64_t done = 0;
  while (count - done >= kLanes) {
    Word zeros[kLanes] = {};
    Word largest[kLanes] = {};
    const int64_t end = done + lesser((count - done) / kLanes, kMostRounds) * kLanes;
    for (; done < end; done += kLanes) {
#pragma GCC unroll 4
      for (int lane = 0; lane < kLanes; ++lane) {
        const Word masked = load<Word>(words, done + lane) & mask;
        zeros[lane] += masked == 0 ? 1 : 0;
        largest[lane] = greater(largest[lane], masked);
      }
    }
    Word top = 0;
    uint32_t sum = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      sum += static_cast<uint32_t>(zeros[lane]);
      top = greater(top, largest[lane]);
    }
    result = {result.zeros + sum, greater<Uint128>(result.largest, top)};
  }
  for (; done < count; ++done) {
    const Word masked = load<Word>(words, done) & mask;
    result = {result.zeros + (masked == 0 ? 1 : 0), greater<Uint128>(result.largest, masked)};
  }
  return result;
}

inline WordSurvey survey(int bits, const void* words, int64_t count, Uint128 mask) {
  if (bits == 8) return survey_words(words, count, static_cast<uint8_t>(mask));
  if (bits == 16) return survey_words(words, count, static_cast<uint16_t>(mask));
  if (bits == 32) return survey_words(words, count, static_cast<uint32_t>(mask));
  if (bits == 64) return survey_words(words, count, static_cast<uint64_t>(mask));
  return survey_words(words, count, mask);
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
