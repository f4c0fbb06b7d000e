#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "nccl/call.h"

namespace narrowcast::nccl {

/// Real NCCL's communicator of the same ranks, which gets the calls that the shim leaves to it.
class FallbackComm {
 public:
  FallbackComm() = default;
  FallbackComm(const FallbackComm&) = delete;
  FallbackComm& operator=(const FallbackComm&) = delete;
  ~FallbackComm() { abort(); }

  /// Every rank of `core` calls it, on its GPU. `config` must outlive this.
  void open(ncast_comm* core, Config& config);

  bool exists() const { return real_ != nullptr; }

  /// Throws why there is none.
  ncclComm_t get() const;

  /// Queues one call, which may be within a group of real NCCL's.
  void run(const Call& call) const;

  // Any thread may call these, and they do nothing if there is no such communicator.
  void check_health() const;
  void revoke();
  void destroy();
  void abort() noexcept;

 private:
  ncclComm_t release();
  void reduce(const Call& call, ncclRedOp_t op) const;

  /// Keeps a watchdog's question from meeting a communicator that is being freed.
  mutable std::mutex release_mutex_;
  std::atomic<ncclComm_t> real_{nullptr};
};

/// Runs `body` as one group of real NCCL's, or only estimates its time.
void in_real_group(const std::function<void()>& body, ncclSimInfo_t* estimate = nullptr);

}  // namespace narrowcast::nccl
