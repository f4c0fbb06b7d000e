// The sends and receives of `HostExecutor`.

#include <cstring>

#include "exec/host/executor.h"

namespace narrowcast::collective {
namespace {

Range bytes_of(const Transfer& transfer) { return {0, transfer.format->bytes_for(transfer.count)}; }

/// A transfer under way.
struct Stream {
  Channel channel;
  const Transfer& transfer;
  int64_t pieces_done = 0;
  bool is_done = false;

  /// Moves one piece if it can.
  bool advance(int64_t length) {
    const Range piece = bytes_of(transfer).piece(pieces_done, length);
    const Place place{transfer.data, piece.begin};
    if (transfer.is_send ? !channel.try_send(transfer.peer, place, piece.count())
                         : !channel.try_receive(transfer.peer, place, piece.count())) {
      return false;
    }
    is_done = ++pieces_done == bytes_of(transfer).piece_count(length);
    return true;
  }
};

void copy_own_transfers(net::Mesh& mesh, const std::vector<Transfer>& transfers) {
  constexpr int64_t kStep = int64_t{16} << 20;
  auto receive = transfers.begin();
  for (const Transfer& send : transfers) {
    if (!send.is_send || send.peer != mesh.rank()) continue;
    while (receive->is_send || receive->peer != mesh.rank()) ++receive;
    auto* const target = static_cast<std::byte*>(receive++->data);
    const int64_t bytes = bytes_of(send).count();
    for (int64_t done = 0; target != send.data && done < bytes; done += kStep) {
      if (done != 0) mesh.checkpoint();
      std::memcpy(target + done, static_cast<const std::byte*>(send.data) + done,
                  std::min(kStep, bytes - done));
    }
  }
}

}  // namespace

void HostExecutor::run(const std::vector<Transfer>& transfers, const Call* call) {
  std::vector<Stream> streams;
  streams.reserve(transfers.size());
  for (const Transfer& transfer : transfers) {
    if (transfer.peer == mesh_.rank()) continue;
    Signature signature = call != nullptr ? call->signature : Signature::of(transfer, mesh_.rank());
    signature.count = transfer.count;
    streams.push_back({{mesh_, traffic_, signature}, transfer});
  }
  size_t unfinished = streams.size();
  std::vector<bool> is_taken;
  // Each direction of a link serves its first unfinished transfer.
  const auto advance_any = [&] {
    is_taken.assign(size_t{2} * mesh_.size(), false);
    bool has_moved = false;
    for (Stream& stream : streams) {
      auto direction = is_taken[2 * stream.transfer.peer + (stream.transfer.is_send ? 1 : 0)];
      if (stream.is_done || direction) continue;
      has_moved = stream.advance(topology_.direct_frame_bytes) || has_moved;
      direction = !stream.is_done;
      if (stream.is_done) --unfinished;
    }
    return has_moved;
  };
  while (unfinished != 0) {
    mesh_.wait_until(advance_any);
    if (unfinished != 0) mesh_.checkpoint();
  }
  copy_own_transfers(mesh_, transfers);
}

}  // namespace narrowcast::collective
