#pragma once

#include "schedule/routes.h"
#include "schedule/schedule.h"

namespace narrowcast::collective {

/// Any collective that only moves data, straight from each rank to each that needs it. Every pair
/// of ranks swaps a frame, even if empty.
class AllPairsSchedule final : public Schedule {
 public:
  AllPairsSchedule(const Request& request, int rank, int size, int64_t frame_bytes)
      : routes_(request, rank, size), rank_(rank), size_(size), frame_bytes_(frame_bytes) {
    chunk_count_ = size * routes_.longest().piece_count(frame_bytes);
    // Sends lead by a round. So in place, too, a piece has left before another lands on it.
    lags_ = {0, size};
  }

  void append(int64_t chunk, int stage, Steps& steps) override {
    const int64_t round = chunk / size_;
    const int peer = static_cast<int>((rank_ + chunk + 1) % size_);
    const Range sent = routes_.to(peer).piece(round, frame_bytes_);
    const Range received = routes_.from(peer).piece(round, frame_bytes_);
    const End input{End::Kind::kInput, Form::kBytes, 0, sent.begin};
    const End output{End::Kind::kOutput, Form::kBytes, 0, received.begin};
    const End other = End::peer(peer, Form::kBytes);
    if (peer == rank_) {
      if (stage == 1 && !sent.is_empty()) steps.add(sent, input, output);
    } else if (stage == 0) {
      if (round == 0 || !sent.is_empty()) steps.add(sent, input, other);
    } else if (round == 0 || !received.is_empty()) {
      steps.add(received, other, output);
    }
  }

 private:
  Routes routes_;
  int rank_;
  int size_;
  int64_t frame_bytes_;
};

/// A broadcast whose pieces pass from rank to rank. A barrier must come first, since no rank hears
/// from all.
class ChainSchedule final : public Schedule {
 public:
  ChainSchedule(const Request& request, int rank, int size, int64_t frame_bytes)
      : whole_{0, request.input_format->bytes_for(request.count)},
        frame_bytes_(frame_bytes),
        previous_(rank == request.root ? -1 : (rank + size - 1) % size),
        next_((rank + 1) % size == request.root ? -1 : (rank + 1) % size) {
    chunk_count_ = whole_.piece_count(frame_bytes);
    lags_ = {0};
  }

  void append(int64_t chunk, int, Steps& steps) override {
    const Range piece = whole_.piece(chunk, frame_bytes_);
    const End input{End::Kind::kInput, Form::kBytes, 0, piece.begin};
    const End output{End::Kind::kOutput, Form::kBytes, 0, piece.begin};
    steps.add(piece, previous_ < 0 ? input : End::peer(previous_, Form::kBytes), output);
    if (next_ >= 0) steps.add(piece, output, End::peer(next_, Form::kBytes));
  }

 private:
  Range whole_;
  int64_t frame_bytes_;
  // Negative at the chain's ends.
  int previous_;
  int next_;
};

}  // namespace narrowcast::collective
