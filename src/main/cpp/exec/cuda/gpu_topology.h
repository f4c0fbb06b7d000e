#pragma once

#include <array>
#include <functional>
#include <vector>

#include "exec/cuda/work_queue.h"
#include "exec/device_engine.h"

namespace narrowcast::cuda {

/// Where one rank's GPU is. Plain data, which travels as it is.
struct GpuInfo {
  /// Equal for the ranks of one process.
  std::array<std::byte, 16> process;
  std::array<std::byte, 16> gpu;
  /// The GPU's number in that process.
  int32_t device;
  /// How many blocks of a collective's kernel the GPU holds at a time.
  int32_t resident_blocks;
  int32_t neighbours;
  bool wants_nccl;
};

/// Where all the ranks' GPUs are.
struct GpuTopology {
  std::vector<GpuInfo> gpus;
  int rank;

  /// Every rank calls it.
  static GpuTopology gather(collective::Ranks& communicator,
                            const collective::DeviceSettings& settings);

  int size() const { return static_cast<int>(gpus.size()); }
  bool is_in_this_process(int peer) const { return gpus[peer].process == gpus[rank].process; }
  bool is_one_process() const;
  bool is_one_gpu() const;
  bool wants_nccl() const;
  WorkQueue::LocalPeers local_peers() const;

  /// The most blocks that each rank can have while all of them are resident.
  int blocks_for_each() const;
};

/// Every rank calls it. If `attempt` throws an `Error` on any rank, this throws it on all.
void on_every_rank(collective::Ranks& communicator, const ncast_caller& caller,
                   const std::function<void()>& attempt);

}  // namespace narrowcast::cuda
