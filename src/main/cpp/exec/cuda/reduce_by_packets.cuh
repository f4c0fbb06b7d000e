#pragma once

#include "exec/cuda/folds.cuh"
#include "exec/cuda/packets.cuh"
#include "exec/cuda/reduction_job.cuh"

namespace narrowcast::cuda {

/// The algorithms `packet` and `allpair_packet`.
template <class Fold>
COLLECTIVE_KERNEL reduce_by_packets(const __grid_constant__ KernelArgs args,
                                    const __grid_constant__ ReductionJob job,
                                    const __grid_constant__ Fold arithmetic) {
  alignas(16) __shared__ std::byte offers[kPacketRoundBytes];
  alignas(16) __shared__ std::byte result[packet_payload(1)];
  __shared__ Places sources;
  __shared__ Places targets;
  Channel channel(args);
  const int rank = channel.rank();
  const uint32_t rounds_before = channel.lane_of(rank).packet_rounds;
  if (!channel.start()) return;
  const int payload = packet_payload(channel.size());
  const bool keeps_results = job.receiver == ReductionJob::kOwner;
  if (threadIdx.x < kMostPeers) sources.at[threadIdx.x] = offers + threadIdx.x * payload;
  if (threadIdx.x == 0) {
    sources.count = channel.size();
    targets.at[0] = keeps_results ? job.output : result;
    targets.count = 1;
  }

  for (int64_t round = 0; round < job.tiling.rounds; ++round) {
    const Packets packets(args, rounds_before + round);
    const ReductionJob::Piece mine = job.piece(rank, round);
    const int longest = job.piece(0, round).count;
    // The step orders no data. It checks the call, and keeps a rank from running two rounds ahead.
    channel.signal(kRelaxed);
    packets.send(Channel::kOffers, longest * job.input_width, [&](int owner) {
      const ReductionJob::Piece piece = job.piece(owner, round);
      return Packets::Bytes{job.input_of(piece), piece.count * job.input_width};
    });
    const auto offer_of = [&](int peer) {
      return Packets::Bytes{offers + peer * payload, mine.count * job.input_width};
    };
    if (!channel.wait(kRelaxed)) return;
    if (!packets.receive(Channel::kOffers, mine.count * job.input_width, offer_of)) return;
    const int64_t target_offset = keeps_results ? job.output_of(mine) - job.output : 0;
    arithmetic.fold(sources, targets, {0, target_offset, job.first_index + mine.start, mine.count});
    if (!keeps_results) {
      __syncthreads();
      packets.send(Channel::kResults, mine.count * job.output_width, [&](int peer) {
        return Packets::Bytes{result, job.goes_to(peer, rank) ? mine.count * job.output_width : 0};
      });
      const auto result_of = [&](int owner) {
        const ReductionJob::Piece piece = job.piece(owner, round);
        return Packets::Bytes{job.output_of(piece),
                              job.goes_to(rank, owner) ? piece.count * job.output_width : 0};
      };
      if (!packets.receive(Channel::kResults, longest * job.output_width, result_of)) return;
    }
    packets.finish();
  }
  if (threadIdx.x == 0) channel.lane_of(rank).packet_rounds = rounds_before + job.tiling.rounds;
}

}  // namespace narrowcast::cuda
