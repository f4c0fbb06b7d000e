#pragma once

#include <cstdint>

#include "cpu/kernels.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {

/// Prefetches for a loop that reads a little of each of several inputs in each round.
///
/// Memory serves a run of one input faster than a line of each of many, and the CPU's own
/// prefetcher follows only a few. So a round asks for all its bytes from one input, by turns.
class Lookahead {
 public:
  explicit Lookahead(const SumJob& job) : inputs_(job.inputs), count_(job.input_count) {}

  /// `offset` is that of the bytes which this round reads.
  [[gnu::always_inline]] void start_round(int64_t offset) {
    next_ = static_cast<const char*>(inputs_[turn_]) + offset + kLeadBytes;
    if (++turn_ == count_) turn_ = 0;
  }

  /// Call it once for each input of the round.
  [[gnu::always_inline]] void ask_for(int64_t bytes) {
    for (int64_t line = 0; line < bytes; line += 64) __builtin_prefetch(next_ + line);
    next_ += bytes;
  }

 private:
  static constexpr int64_t kLeadBytes = 1536;

  const void* const* inputs_;
  int count_;
  int turn_ = 0;
  const char* next_ = nullptr;
};

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
