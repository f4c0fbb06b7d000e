#pragma once

#include <memory>
#include <string>
#include <vector>

#include "exec/cuda/gpu_topology.h"
#include "exec/cuda/window.h"

namespace narrowcast::cuda {

/// All that a rank's kernels have of the others: the windows of its host's ranks, and the status
/// page by which they reach the host's threads.
class Peers {
 public:
  /// Where the windows are. It is the same on every rank.
  enum class Windows : uint8_t { kNone, kOnGpus, kOnHost };

  /// Every rank calls it, with its device current.
  Peers(collective::Ranks& communicator, const GpuTopology& topology, const ncast_caller& caller);

  /// With no windows, its only rank is this one.
  const DeviceComm& comm() const { return comm_; }
  Windows windows() const { return where_; }

  /// Why the windows are not on the GPUs.
  const std::string& obstacle() const { return obstacle_; }

  /// 0 lifts the limit.
  void limit_blocks(int most_blocks);

  // Any thread may call these.

  /// The rank, among all, that has this number in `comm()`.
  int rank_of(int peer) const { return members_[peer]; }

  Status& status() const { return *status_; }

  /// Ends the kernels' waits that can no longer succeed.
  void pass_on(const net::Control& control) const;

  /// Why a kernel gave up, if one did. It is null while none has.
  const Status* fault() const;

 private:
  void create_own_memory();

  /// Returns on all ranks whether all have the windows.
  bool try_windows(Windows where, collective::Ranks& communicator, const GpuTopology& topology,
                   const ncast_caller& caller);

  int device_;
  Windows where_ = Windows::kNone;
  std::string obstacle_;
  std::vector<int> members_;
  std::vector<std::shared_ptr<std::byte>> windows_;
  std::shared_ptr<std::byte> counters_;
  std::shared_ptr<Status> status_;
  DeviceComm comm_{};
};

/// Reads a word of the status page that a kernel writes, and sees what it wrote before.
inline uint64_t read_from_gpu(const uint64_t& word) {
  return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

template <class Word>
void write_to_gpu(Word& word, Word value) {
  __atomic_store_n(&word, value, __ATOMIC_RELEASE);
}

}  // namespace narrowcast::cuda
