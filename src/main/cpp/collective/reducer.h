#pragma once

#include "collective/call.h"

namespace narrowcast::collective {

/// The steps of a reduction on the host, each for one piece of the flat input. Algorithms put them
/// in order; a reducer knows how the data travels. Whoever folds a piece gets every rank's input to
/// it and folds them in rank order, so the bits do not depend on the algorithm.
class Reducer {
 public:
  /// The most elements in a piece.
  virtual int64_t piece_length() const = 0;

  /// Pieces start at multiples of this.
  virtual int64_t granule() const = 0;

  /// Sends this rank's input to the peer that folds the piece.
  virtual void offer(Range piece, int peer) = 0;

  /// Sends it to all, for a piece that all fold. At most two such pieces may await their fold.
  virtual void offer_to_all(Range piece) = 0;

  /// Receives the peers' offers, and writes what this rank's output covers of the result.
  virtual void fold(Range piece) = 0;

  /// Sends the result of the latest fold.
  virtual void publish(Range piece, int peer) = 0;

  /// Receives a published result into the output.
  virtual void collect(Range piece, int peer) = 0;

  /// Completes the output, once no offer is left to make.
  virtual void finish() {}

 protected:
  ~Reducer() = default;
};

/// The elements of the flat input whose results this rank's output holds.
inline Range output_window(const Call& call) {
  const Request& request = call.request;
  if (request.collective == Collective::kReduceScatter) {
    return {call.rank() * request.count, (call.rank() + 1) * request.count};
  }
  const bool has_output = request.collective != Collective::kReduce || request.root == call.rank();
  return {0, has_output ? request.count : 0};
}

/// Rank `rank`'s even share of `count` elements, in whole granules.
inline Range even_share(int64_t count, int64_t granule, int rank, int size) {
  const int64_t length = divide_up(divide_up(count, granule), size) * granule;
  return Range{0, count}.piece(rank, length);
}

}  // namespace narrowcast::collective
