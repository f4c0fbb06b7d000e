#pragma once

#include "cuda/collective/folds.cuh"
#include "cuda/collective/reduction_job.cuh"
#include "cuda/collective/zero_copy.cuh"

namespace narrowcast::cuda {

/// The algorithm `rsag_zero_copy`.
template <class Fold>
COLLECTIVE_KERNEL reduce_with_zero_copy(const __grid_constant__ Assembly assembly,
                                        const __grid_constant__ ReductionJob job,
                                        const __grid_constant__ Fold arithmetic,
                                        const __grid_constant__ PeerBuffers mapped) {
  __shared__ Places sources;
  __shared__ Places targets;
  Crew crew(assembly);
  if (!crew.start() || !share_buffers(crew, {job.input, job.output})) return;
  const int rank = crew.rank();
  if (const int k = threadIdx.x; k < crew.size()) {
    const bool to_all = job.receiver == ReductionJob::kEveryRank;
    const int receiver = to_all                                 ? crew.peer_at(k)
                         : job.receiver == ReductionJob::kOwner ? rank
                                                                : job.receiver;
    sources.at[k] = const_cast<std::byte*>(buffers_of(crew, mapped, k).input);
    targets.at[k] = buffers_of(crew, mapped, receiver).output;
    sources.count = crew.size();
    targets.count = to_all ? crew.size() : 1;
  }
  __syncthreads();
  for (int64_t round = 0; round < job.tiling.rounds; ++round) {
    const ReductionJob::Piece mine = job.piece(rank, round);
    arithmetic.fold(
        sources, targets,
        {mine.start * job.input_width, (mine.start - job.output_start) * job.output_width,
         job.first_index + mine.start, mine.count});
  }
  crew.meet();
}

}  // namespace narrowcast::cuda
