#pragma once

#include "backend/backend.h"
#include "collective/reducer.h"

namespace narrowcast::collective {

/// Sends elements as they are, and folds them where they arrive.
class PlainReducer final : public Reducer {
 public:
  explicit PlainReducer(Call& call) : call_(call), window_(output_window(call)) {}

  int64_t piece_length() const override {
    return piece_bytes(call_.mesh.layout()) / std::max(input_bytes({0, 1}), output_bytes({0, 1}));
  }

  int64_t granule() const override { return 1; }

  void offer(Range piece, int peer) override {
    call_.channel.send(peer, call_.input_at(piece.begin), input_bytes(piece));
  }

  void offer_to_all(Range piece) override {
    call_.for_each_peer([&](int peer) { offer(piece, peer); });
  }

  void fold(Range piece) override {
    std::vector<const void*>& sources = call_.workspace.sources;
    sources.resize(call_.size());
    const int64_t bytes = input_bytes(piece);
    call_.for_each_peer([&](int peer) { sources[peer] = call_.channel.borrow(peer, bytes); });
    if (piece.count() != 0) {
      const Pinned input(call_.input_at(piece.begin));
      const Pinned result(result_place(piece));
      sources[call_.rank()] = input.get();
      const Execution execution{nullptr, call_.request.reduction.cast.first_index + piece.begin,
                                false};
      backend_for(NCAST_CPU).reduce(call_.arithmetic.plain, sources.data(), result.get(),
                                    piece.count(), execution);
    }
    call_.for_each_peer([&](int peer) { call_.channel.release(peer, bytes); });
  }

  void publish(Range piece, int peer) override {
    call_.channel.send(peer, result_place(piece), output_bytes(piece));
  }

  void collect(Range piece, int peer) override {
    call_.channel.receive(peer, call_.output_at(piece.begin), output_bytes(piece));
  }

 private:
  int64_t input_bytes(Range piece) const {
    return call_.request.input_format->bytes_for(piece.count());
  }

  int64_t output_bytes(Range piece) const {
    return call_.request.output_format->bytes_for(piece.count());
  }

  Place result_place(Range piece) {
    if (window_.count() == 0) return {call_.workspace.reserve(output_bytes(piece))};
    return call_.output_at(piece.begin - window_.begin);
  }

  Call& call_;
  Range window_;
};

}  // namespace narrowcast::collective
