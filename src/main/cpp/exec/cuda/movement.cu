#include <algorithm>

#include "base/error.h"
#include "exec/cuda/pipes.cuh"
#include "exec/cuda/tiles.cuh"
#include "exec/cuda/zero_copy.cuh"

namespace narrowcast::cuda {
namespace {

/// One pack for each thread.
constexpr int kPassBytes = 16 * kCollectiveThreads;

struct Spans {
  DeviceSpan to[kMostPeers];
  DeviceSpan from[kMostPeers];
};

/// A tile leaves a step before another lands on it, so this works in place too.
COLLECTIVE_KERNEL move_through_scratch(const __grid_constant__ KernelArgs args,
                                       const __grid_constant__ Spans spans, const Tiling tiling) {
  Channel channel(args);
  if (!channel.start()) return;
  const int rank = channel.rank();
  for (int64_t round = 0; round < tiling.rounds; ++round) {
    const int64_t start = tiling.start(round);
    for (int distance = 0; distance < channel.size(); ++distance) {
      const int peer = channel.peer_at(distance);
      const DeviceSpan span = spans.to[peer];
      std::byte* const target = peer == rank ? spans.from[rank].data + start
                                             : channel.next_slot(peer, Channel::kOffers, rank);
      if (span.data + start != target) {
        copy_tile(span.data + start, target, tiling.length(start, span.bytes));
      }
    }
    if (!channel.meet()) return;
    for (int distance = 1; distance < channel.size(); ++distance) {
      const int peer = channel.peer_at(distance);
      const DeviceSpan span = spans.from[peer];
      copy_tile(channel.last_slot(rank, Channel::kOffers, peer), span.data + start,
                tiling.length(start, span.bytes));
    }
  }
}

COLLECTIVE_KERNEL gather_with_zero_copy(const __grid_constant__ KernelArgs args,
                                        const __grid_constant__ PeerBuffers mapped,
                                        const Buffers own, int64_t offset, int64_t bytes,
                                        const Tiling tiling) {
  __shared__ Places targets;
  Channel channel(args);
  if (!channel.start() || !share_buffers(channel, own)) return;
  if (const int k = threadIdx.x; k < channel.size()) {
    targets.at[k] = buffers_of(channel, mapped, channel.peer_at(k)).output + offset;
  }
  __syncthreads();
  const int skipped = own.input == own.output + offset ? 1 : 0;
  for (int64_t round = 0; round < tiling.rounds; ++round) {
    const int64_t start = tiling.start(round);
    copy_tile(own.input + start, tiling.length(start, bytes), channel.size() - skipped,
              [&](int k) { return targets.at[k + skipped] + start; });
  }
  channel.meet();
}

void launch_group(const DeviceComm& comm, Group& group, cudaStream_t stream) {
  int8_t* last = group.ends;
  for (int i = 0; i < group.count; ++i) {
    const auto end = static_cast<int8_t>(group.items[i].end);
    if (std::find(group.ends, last, end) == last) *last++ = end;
  }
  const dim3 grid(comm.pipes, last - group.ends);
  if (static_cast<int>(grid.x * grid.y) > comm.blocks) {
    fail(NCAST_UNSUPPORTED, "the ranks that share this GPU have room for ", comm.blocks,
         " sends and receives at a time, and this group needs ", grid.y);
  }
  send_and_receive<<<grid, kCollectiveThreads, 0, stream>>>(comm, group);
  check_launch();
}

}  // namespace

void launch_moves(const DeviceComm& comm, const Signature& call, const Moves& moves,
                  cudaStream_t stream) {
  Spans spans{};
  std::copy(moves.to.begin(), moves.to.end(), spans.to);
  std::copy(moves.from.begin(), moves.from.end(), spans.from);
  const Tiling tiling(moves.longest, kPassBytes, comm.slot_bytes, comm.blocks);
  move_through_scratch<<<tiling.blocks, kCollectiveThreads, 0, stream>>>(KernelArgs(comm, call),
                                                                         spans, tiling);
  check_launch();
}

void launch_zero_copy_gather(const DeviceComm& comm, const Signature& call, Buffers own,
                             const PeerBuffers& buffers, int64_t offset, int64_t bytes,
                             int64_t longest, cudaStream_t stream) {
  const Tiling tiling(longest, kPassBytes, 4 * kPassBytes, comm.blocks);
  gather_with_zero_copy<<<tiling.blocks, kCollectiveThreads, 0, stream>>>(
      KernelArgs(comm, call), buffers, own, offset, bytes, tiling);
  check_launch();
}

void launch_transfers(const DeviceComm& comm, const std::vector<collective::Transfer>& transfers,
                      cudaStream_t stream) {
  // A group too long for one kernel is cut so that the k-th send to a peer and the k-th receive
  // from it stay close: neither then waits for a kernel that is queued behind the other.
  std::vector<std::pair<int, Group::Item>> items;
  int seen[2 * kMostPeers] = {};
  for (const collective::Transfer& transfer : transfers) {
    const int end = 2 * transfer.peer + (transfer.is_send ? 1 : 0);
    items.push_back({seen[end]++, {Signature::of(transfer, comm.rank), span_of(transfer), end}});
  }
  const int turns = *std::max_element(std::begin(seen), std::end(seen));
  const int turns_each = items.size() <= Group::kMost ? turns : Group::kMost / (2 * comm.size);
  for (int first = 0; first < turns; first += turns_each) {
    Group group{};
    for (const auto& [turn, item] : items) {
      if (turn >= first && turn < first + turns_each) group.items[group.count++] = item;
    }
    launch_group(comm, group, stream);
  }
}

}  // namespace narrowcast::cuda
