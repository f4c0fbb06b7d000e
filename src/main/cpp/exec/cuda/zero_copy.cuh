#pragma once

#include "exec/cuda/channel.cuh"
#include "exec/cuda/launches.h"

namespace narrowcast::cuda {

/// Waits until every rank's buffers are ready for its peers. Then `buffers_of` finds them.
__device__ __forceinline__ bool share_buffers(Channel& channel, Buffers own) {
  if (static_cast<int>(threadIdx.x) < channel.size()) {
    channel.lane_of(threadIdx.x).buffers[channel.rank()] = own;
  }
  return channel.meet();
}

__device__ __forceinline__ Buffers buffers_of(const Channel& channel, const PeerBuffers& mapped,
                                              int rank) {
  return mapped.is_set ? mapped.of[rank] : channel.lane_of(channel.rank()).buffers[rank];
}

}  // namespace narrowcast::cuda
