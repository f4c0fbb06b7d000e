#pragma once

#include <cstdint>

#include "cpu/kernels.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {

/// The elements of one turn: whole groups, and whole cache lines of any type.
constexpr int64_t kLeastTurn = 128;

/// The order in which a loop visits a range: as pieces, each from its start to its end.
///
/// The CPU prefetches each stream only so far, and one stream leaves some of a core's bandwidth
/// unused. So a long range with few inputs is walked at two places by turns. With more, Zen 5
/// halves its speed at some distances between them.
class Walk {
 public:
  struct Piece {
    int64_t begin;
    int64_t end;
  };

  Walk(int64_t begin, int64_t end, int64_t turn, bool by_turns)
      : begin_(begin),
        end_(end),
        turn_(turn),
        rounds_(by_turns ? (end - begin) / (kPlaces * turn_) : 0) {}

  uint64_t pieces() const { return kPlaces * rounds_ + 1; }

  [[gnu::always_inline]] Piece piece(uint64_t index) const {
    if (index + 1 == pieces()) return {begin_ + static_cast<int64_t>(index) * turn_, end_};
    const auto turns_before = static_cast<int64_t>(index % kPlaces * rounds_ + index / kPlaces);
    return {begin_ + turns_before * turn_, begin_ + (turns_before + 1) * turn_};
  }

 private:
  static constexpr int64_t kPlaces = 2;

  int64_t begin_;
  int64_t end_;
  int64_t turn_;
  uint64_t rounds_;
};

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
