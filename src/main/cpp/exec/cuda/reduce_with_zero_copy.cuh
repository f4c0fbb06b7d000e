#pragma once

#include "exec/cuda/folds.cuh"
#include "exec/cuda/reduction_job.cuh"
#include "exec/cuda/zero_copy.cuh"

namespace narrowcast::cuda {

/// The algorithm `rsag_zero_copy`, once the ranks have shared their buffers.
template <class Fold>
__device__ __forceinline__ void reduce_with_zero_copy(Channel& channel, const ReductionJob& job,
                                                      const Fold& arithmetic, Places& sources,
                                                      Places& targets) {
  const int rank = channel.rank();
  if (const int k = threadIdx.x; k < channel.size()) {
    const bool to_all = job.receiver == ReductionJob::kEveryRank;
    const int receiver = to_all                                 ? channel.peer_at(k)
                         : job.receiver == ReductionJob::kOwner ? rank
                                                                : job.receiver;
    sources.at[k] = const_cast<std::byte*>(buffers_of(channel, k).input);
    targets.at[k] = buffers_of(channel, receiver).output;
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
  end_zero_copy(channel);
}

}  // namespace narrowcast::cuda
