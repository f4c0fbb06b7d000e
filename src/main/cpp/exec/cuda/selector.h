#pragma once

#include "exec/device_engine.h"

namespace narrowcast::cuda {

/// What the choice of an algorithm depends on, besides the request. All ranks see the same.
struct Reach {
  int ranks;
  int hosts;
  bool is_over_nccl;
  /// Whether every buffer can be read by every rank with no set-up: one process and one GPU.
  bool shares_buffers;
  /// Whether the ranks can map each other's buffers, given time.
  bool maps_buffers;
};

/// The thresholds are where the curves in benchmarks/results/README.md cross.
inline collective::DeviceAlgorithm choose_algorithm(const collective::Request& request,
                                                    const Reach& reach) {
  using A = collective::DeviceAlgorithm;
  using collective::Collective;
  // Of the whole data: a reduction's input, or an allGather's output.
  const bool is_one_share =
      request.collective == Collective::kReduceScatter ||
      (request.collective == Collective::kAllGather && request.counts == nullptr);
  const int64_t bytes =
      request.input_format->bytes_for(request.count) * (is_one_share ? reach.ranks : 1);
  const bool is_small = bytes <= 512 << 10;
  // Finding out whether the buffers are mapped costs a step.
  const bool needs_no_copy =
      !is_small && (reach.shares_buffers || (reach.maps_buffers && bytes >= 2 << 20));
  if (!is_reduction(request.collective)) {
    return request.collective == Collective::kAllGather && needs_no_copy ? A::kZeroCopyGather
                                                                         : A::kAllPairs;
  }
  if (reach.is_over_nccl) return reach.hosts > 1 ? A::kTree : A::kScatterThenGather;
  if (request.wire) return A::kPipeline;
  if (request.collective == Collective::kAllReduce && bytes * reach.ranks <= 512 << 10) {
    return A::kAllPairPacket;
  }
  if (is_small) return A::kPacket;
  return needs_no_copy ? A::kZeroCopy : A::kPipeline;
}

}  // namespace narrowcast::cuda
