#pragma once

#include "exec/device_engine.h"

namespace narrowcast::cuda {

/// What the choice of an algorithm depends on, besides the request. All ranks see the same.
struct Reach {
  int ranks;
  bool is_over_nccl;
  /// Whether every buffer can be read by every rank with no set-up: one process and one GPU.
  bool shares_buffers;
};

/// The thresholds are where the curves in docs/performance.md cross.
inline collective::DeviceAlgorithm choose_algorithm(const collective::Request& request,
                                                    const Reach& reach) {
  using A = collective::DeviceAlgorithm;
  using collective::Collective;
  if (!is_reduction(request.collective)) {
    const bool gathers = request.collective == Collective::kAllGather;
    return gathers && reach.shares_buffers && !reach.is_over_nccl ? A::kZeroCopyGather
                                                                  : A::kAllPairs;
  }
  if (reach.is_over_nccl) return A::kScatterThenGather;
  if (request.wire) return A::kPipeline;
  const int64_t shares = request.collective == Collective::kReduceScatter ? reach.ranks : 1;
  const int64_t bytes = request.input_format->bytes_for(request.count) * shares;
  if (request.collective == Collective::kAllReduce && bytes * reach.ranks <= 512 << 10) {
    return A::kAllPairPacket;
  }
  if (reach.shares_buffers) return A::kZeroCopy;
  // As much as packets carry in one round.
  return bytes <= reach.ranks * (128 << 10) ? A::kPacket : A::kPipeline;
}

}  // namespace narrowcast::cuda
