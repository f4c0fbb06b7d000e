#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "exec/cuda/gpu_topology.h"
#include "exec/cuda/moves.h"
// After CUDA's headers, which it borrows a name from.
#include "base/nccl_library.h"

namespace narrowcast::cuda {

/// A communicator of real NCCL. The device is current in each call but those for any thread.
class NcclLink {
 public:
  NcclLink() = default;
  ~NcclLink();

  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  /// Every rank calls it. It owns `adopted`, unless it throws, or makes a communicator if that is
  /// null.
  void open(collective::Ranks& communicator, const ncast_caller& caller, ncclComm_t adopted);

  /// Spans of different peers must not overlap, and those of this rank itself are ignored.
  void move(const Moves& moves, cudaStream_t stream);
  void transfer(const std::vector<collective::Transfer>& transfers, cudaStream_t stream);

  /// Throws NCAST_UNSUPPORTED unless NCCL's own reduction can do what the request asks.
  static void check_reduction(const collective::Request& request);
  void reduce(const collective::Request& request, cudaStream_t stream);

  // Any thread may call these.
  bool is_open() const { return is_open_; }
  std::optional<std::string> background_error();

  /// Ends the kernels that are queued, unless a call is in NCCL at the moment.
  void try_abort();

 private:
  const NcclLibrary& nccl() const { return *library_; }
  void require_same_ranks(ncclComm_t adopted, const collective::Ranks& communicator) const;

  template <class Calls>
  void grouped(const char* action, const Calls& calls);

  const NcclLibrary* library_ = nullptr;
  std::mutex mutex_;
  ncclComm_t comm_ = nullptr;
  int rank_ = 0;
  std::atomic<bool> is_open_{false};
};

}  // namespace narrowcast::cuda
