#pragma once

#include <cstdint>

#include "cpu/kernels.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {

/// The order in which a loop visits its elements.
///
/// The CPU prefetches each stream only so far, and one or two streams leave most of a core's
/// bandwidth unused. So a long range with few inputs is walked at four places by turns.
class Walk {
 public:
  Walk(int64_t begin, int64_t end, bool by_turns)
      : begin_(begin), quarter_(by_turns ? (end - begin) / (4 * kTurn) * kTurn : 0) {}

  /// The element that is visited after `steps` others.
  [[gnu::always_inline]] int64_t at(uint64_t steps) const {
    if (steps >= 4 * quarter_) return static_cast<int64_t>(begin_ + steps);
    return static_cast<int64_t>(begin_ + steps / kTurn % 4 * quarter_ +
                                steps / (4 * kTurn) * kTurn + steps % kTurn);
  }

 private:
  /// Whole groups, and whole cache lines of any type.
  static constexpr int64_t kTurn = 128;

  uint64_t begin_;
  uint64_t quarter_;
};

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
