#pragma once

#include "cuda/collective/crew.cuh"
#include "cuda/collective/launches.h"

namespace narrowcast::cuda {

/// Waits until every rank's buffers are ready for its peers. Then `buffers_of` finds them.
__device__ __forceinline__ bool share_buffers(Crew& crew, Buffers own) {
  if (static_cast<int>(threadIdx.x) < crew.size()) {
    crew.lane_of(threadIdx.x).buffers[crew.rank()] = own;
  }
  return crew.meet();
}

__device__ __forceinline__ Buffers buffers_of(const Crew& crew, const PeerBuffers& mapped,
                                              int rank) {
  return mapped.is_set ? mapped.of[rank] : crew.lane_of(crew.rank()).buffers[rank];
}

}  // namespace narrowcast::cuda
