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
  /// Whether data must go through NCCL even between the ranks of one host.
  bool wants_only_nccl;
  bool allows_peer_access;
};

/// Where all the ranks' GPUs are.
struct GpuTopology {
  std::vector<GpuInfo> gpus;
  int rank;
  /// Each rank's host, and each host's ranks in order.
  std::vector<int> host_numbers;
  std::vector<std::vector<int>> hosts;
  /// All hosts as one group.
  collective::Hierarchy hierarchy;

  /// Every rank calls it.
  static GpuTopology gather(collective::Ranks& communicator,
                            const collective::DeviceSettings& settings);

  int size() const { return static_cast<int>(gpus.size()); }
  bool is_in_this_process(int peer) const { return gpus[peer].process == gpus[rank].process; }
  bool is_one_process() const;
  bool is_one_gpu() const;
  bool allows_peer_access() const;

  /// The ranks of this one's host.
  const std::vector<int>& host() const { return hosts[host_numbers[rank]]; }
  int place_in_host(int peer) const;

  /// Empty if each host's ranks should share windows.
  std::string why_no_windows() const;

  /// Whom this rank is likely to send to through NCCL. Each of them says the same of this one.
  std::vector<int> usual_peers() const;

  WorkQueue::LocalPeers local_peers() const;

  /// The most blocks that each rank can have while all of them are resident.
  int blocks_for_each() const;
};

/// Every rank calls it. If `attempt` throws an `Error` on any rank, this throws it on all.
void on_every_rank(collective::Ranks& communicator, const ncast_caller& caller,
                   const std::function<void()>& attempt);

}  // namespace narrowcast::cuda
