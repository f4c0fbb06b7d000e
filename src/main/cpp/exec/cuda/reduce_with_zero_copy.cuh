#pragma once

#include "exec/cuda/folds.cuh"
#include "exec/cuda/reduction_job.cuh"
#include "exec/cuda/zero_copy.cuh"

namespace narrowcast::cuda {

/// The algorithm `rsag_zero_copy`.
template <class Fold>
COLLECTIVE_KERNEL reduce_with_zero_copy(const __grid_constant__ KernelArgs args,
                                        const __grid_constant__ ReductionJob job,
                                        const __grid_constant__ Fold arithmetic,
                                        const __grid_constant__ PeerBuffers mapped) {
  __shared__ Places sources;
  __shared__ Places targets;
  Channel channel(args);
  if (!channel.start() || !share_buffers(channel, {job.input, job.output})) return;
  const int rank = channel.rank();
  if (const int k = threadIdx.x; k < channel.size()) {
    const bool to_all = job.receiver == ReductionJob::kEveryRank;
    const int receiver = to_all                                 ? channel.peer_at(k)
                         : job.receiver == ReductionJob::kOwner ? rank
                                                                : job.receiver;
    sources.at[k] = const_cast<std::byte*>(buffers_of(channel, mapped, k).input);
    targets.at[k] = buffers_of(channel, mapped, receiver).output;
    sources.count = channel.size();
    targets.count = to_all ? channel.size() : 1;
  }
  __syncthreads();
  for (int64_t round = 0; round < job.tiling.rounds; ++round) {
    const ReductionJob::Piece mine = job.piece(rank, round);
    arithmetic.fold(
        sources, targets,
        {mine.start * job.input_width, (mine.start - job.output_start) * job.output_width,
         job.first_index + mine.start, mine.count});
  }
  channel.meet();
}

}  // namespace narrowcast::cuda
