#pragma once

#include "exec/cuda/channel.cuh"
#include "exec/cuda/moves.h"
#include "exec/cuda/tiles.cuh"

/// Sends and receives, which go through queues between two ranks and need no step of all.
namespace narrowcast::cuda {

/// Sends and receives for one kernel. Row y of its grid does, in order, those of `ends[y]`.
struct Group {
  /// With the rest of the parameters, these stay under the 4 KiB that every GPU takes.
  static constexpr int kMost = 64;

  struct Item {
    Signature call;
    DeviceSpan span;
    int32_t end;
  };

  /// Twice the peer, plus one for sending.
  int8_t ends[2 * kMostPeers];
  int32_t count;
  Item items[kMost];
};

/// This rank's end of one pipe. Thread 0 does the waiting.
class PipeEnd {
 public:
  __device__ PipeEnd(const DeviceComm& comm, int peer, int pipe)
      : comm_(comm),
        peer_(peer),
        pipe_(pipe),
        here_(comm.windows[comm.rank]->header.pipes[peer][pipe]),
        there_(comm.windows[peer]->header.pipes[comm.rank][pipe]) {}

  __device__ bool send(const Signature& call, const std::byte* data, int bytes) const {
    const uint64_t turn = here_.sent;
    const auto has_room = [&] {
      return shared_word(here_.received_by_peer).load(kAcquire) + 2 > turn;
    };
    if (!__syncthreads_and(threadIdx.x != 0 || await(comm_, peer_, call, has_room))) return false;
    copy_tile(data, slot(peer_, comm_.rank, turn), bytes);
    __syncthreads();
    if (threadIdx.x == 0) {
      there_.calls[turn % 2] = call;
      here_.sent = turn + 1;
      shared_word(there_.sent_by_peer).store(turn + 1, kRelease);
    }
    __syncthreads();
    return true;
  }

  __device__ bool receive(const Signature& call, std::byte* data, int bytes) const {
    const uint64_t turn = here_.received;
    if (!__syncthreads_and(threadIdx.x != 0 || await_piece(call, turn))) return false;
    copy_tile(slot(comm_.rank, peer_, turn), data, bytes);
    __syncthreads();
    if (threadIdx.x == 0) {
      here_.received = turn + 1;
      shared_word(there_.received_by_peer).store(turn + 1, kRelease);
    }
    __syncthreads();
    return true;
  }

 private:
  __device__ bool await_piece(const Signature& call, uint64_t turn) const {
    const auto has_come = [&] { return shared_word(here_.sent_by_peer).load(kAcquire) > turn; };
    if (!await(comm_, peer_, call, has_come)) return false;
    const Signature& sent = here_.calls[turn % 2];
    if (sent.count == call.count && sent.input_type == call.input_type) return true;
    report(comm_, Fault::kDisagreement, peer_, call, sent);
    return false;
  }

  __device__ std::byte* slot(int receiver, int sender, uint64_t turn) const {
    const uint64_t index = (sender * kMostPipes + pipe_) * 2 + turn % 2;
    return comm_.windows[receiver]->pipe_data + index * comm_.pipe_slot_bytes;
  }

  const DeviceComm& comm_;
  int peer_;
  int pipe_;
  Pipe& here_;
  Pipe& there_;
};

/// Piece k of a transfer goes through pipe k modulo their count, so its two ends need not have the
/// same number of blocks. A row has a power of two of them, so each pipe has one block. They take
/// their pieces in order, so the earliest one that is under way can always go on.
COLLECTIVE_KERNEL send_and_receive(const __grid_constant__ DeviceComm comm,
                                   const __grid_constant__ Group group) {
  if (__syncthreads_or(has_failed(comm))) return;
  const int end = group.ends[blockIdx.y];
  const int64_t piece = comm.pipe_slot_bytes;
  for (int i = 0; i < group.count; ++i) {
    const Group::Item& item = group.items[i];
    if (item.end != end) continue;
    // An empty transfer still has one piece, which carries its signature.
    for (int64_t k = blockIdx.x; k * piece < greater<int64_t>(item.span.bytes, 1); k += gridDim.x) {
      const PipeEnd pipe(comm, end / 2, static_cast<int>(k % kMostPipes));
      const int64_t start = k * piece;
      std::byte* const data = item.span.data + start;
      const auto bytes = static_cast<int>(lesser(item.span.bytes - start, piece));
      const bool is_well =
          end % 2 == 1 ? pipe.send(item.call, data, bytes) : pipe.receive(item.call, data, bytes);
      if (!is_well) return;
    }
  }
}

}  // namespace narrowcast::cuda
