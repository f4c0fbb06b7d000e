#include "collective/movement.h"

#include <cstring>

#include "collective/routes.h"

namespace narrowcast::collective {
namespace {

void copy_locally(transport::Mesh& mesh, const Span& from, const Span& to) {
  constexpr int64_t kStep = int64_t{16} << 20;
  const std::byte* source = Pinned(from.place_of(from.bytes)).get();
  std::byte* target = Pinned(to.place_of(to.bytes)).get();
  if (source == target) return;
  for (int64_t done = 0; done < to.bytes.count(); done += kStep) {
    if (done != 0) mesh.checkpoint();
    std::memcpy(target + done, source + done, std::min(kStep, to.bytes.count() - done));
  }
}

/// A transfer under way.
struct Stream {
  Channel channel;
  const Transfer& transfer;
  Span span;
  int64_t pieces_done = 0;
  bool is_done = false;

  /// Moves one piece if it can.
  bool advance(int64_t length) {
    const Range piece = span.bytes.piece(pieces_done, length);
    const Place place = span.place_of(piece);
    if (transfer.is_send ? !channel.try_send(transfer.peer, place, piece.count())
                         : !channel.try_receive(transfer.peer, place, piece.count())) {
      return false;
    }
    is_done = ++pieces_done == span.bytes.piece_count(length);
    return true;
  }
};

Span span_of(const Transfer& transfer) {
  return {transfer.data, {0, transfer.format->bytes_for(transfer.count)}};
}

void copy_own_transfers(transport::Mesh& mesh, const std::vector<Transfer>& transfers) {
  auto receive = transfers.begin();
  for (const Transfer& send : transfers) {
    if (!send.is_send || send.peer != mesh.rank()) continue;
    while (receive->is_send || receive->peer != mesh.rank()) ++receive;
    copy_locally(mesh, span_of(send), span_of(*receive++));
  }
}

}  // namespace

void move_all_pairs(Call& call) {
  const Routes routes(call);
  const int64_t length = piece_bytes(call.mesh.layout());
  const int64_t rounds = routes.longest().piece_count(length);
  // Sends lead by a round. So in place, too, a piece has left before another lands on it.
  for (int64_t round = 0; round <= rounds; ++round) {
    call.for_each_peer([&](int peer) {
      const Span span = routes.to(peer);
      if (round >= span.bytes.piece_count(length)) return;
      const Range piece = span.bytes.piece(round, length);
      call.channel.send(peer, span.place_of(piece), piece.count());
    });
    call.for_each_peer([&](int peer) {
      const Span span = routes.from(peer);
      if (round == 0 || round > span.bytes.piece_count(length)) return;
      const Range piece = span.bytes.piece(round - 1, length);
      call.channel.receive(peer, span.place_of(piece), piece.count());
    });
    if (rounds > 1) call.mesh.checkpoint();
  }
  copy_locally(call.mesh, routes.to(call.rank()), routes.from(call.rank()));
}

void broadcast_along_chain(Call& call) {
  call.greet();
  const Request& request = call.request;
  const bool is_root = call.rank() == request.root;
  const int previous = (call.rank() + call.size() - 1) % call.size();
  const int next = (call.rank() + 1) % call.size();
  const Span span{is_root ? request.input : request.output,
                  {0, request.input_format->bytes_for(request.count)}};
  const int64_t length = piece_bytes(call.mesh.layout());
  for (int64_t round = 0; round < span.bytes.piece_count(length); ++round) {
    const Range piece = span.bytes.piece(round, length);
    if (!is_root) call.channel.receive(previous, span.place_of(piece), piece.count());
    if (next != request.root) call.channel.send(next, span.place_of(piece), piece.count());
    call.mesh.checkpoint();
  }
  copy_locally(call.mesh, span, {request.output, span.bytes});
}

void run_transfers(transport::Mesh& mesh, Traffic& traffic,
                   const std::vector<Transfer>& transfers) {
  std::vector<Stream> streams;
  streams.reserve(transfers.size());
  for (const Transfer& transfer : transfers) {
    if (transfer.peer == mesh.rank()) continue;
    streams.push_back(
        {{mesh, traffic, Signature::of(transfer, mesh.rank())}, transfer, span_of(transfer)});
  }
  const int64_t length = piece_bytes(mesh.layout());
  size_t unfinished = streams.size();
  std::vector<bool> is_taken;
  // Each direction of a link serves its first unfinished transfer.
  const auto advance_any = [&] {
    is_taken.assign(size_t{2} * mesh.size(), false);
    bool has_moved = false;
    for (Stream& stream : streams) {
      auto lane = is_taken[2 * stream.transfer.peer + (stream.transfer.is_send ? 1 : 0)];
      if (stream.is_done || lane) continue;
      has_moved = stream.advance(length) || has_moved;
      lane = !stream.is_done;
      if (stream.is_done) --unfinished;
    }
    return has_moved;
  };
  while (unfinished != 0) {
    mesh.wait_until(advance_any);
    if (unfinished != 0) mesh.checkpoint();
  }
  copy_own_transfers(mesh, transfers);
}

}  // namespace narrowcast::collective
