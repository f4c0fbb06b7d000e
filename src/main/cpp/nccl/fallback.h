#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "nccl/call.h"

namespace narrowcast::nccl {

/// Real NCCL's communicator of the same ranks, which gets the calls that the shim leaves to it.
class FallbackComm {
 public:
  /// Takes ownership. With null, each use throws why there is none.
  explicit FallbackComm(ncclComm_t real) : real_(real) {}
  FallbackComm(const FallbackComm&) = delete;
  FallbackComm& operator=(const FallbackComm&) = delete;
  ~FallbackComm() { abort(); }

  bool exists() const { return real_ != nullptr; }
  ncclComm_t get() const;

  /// Queues one call, which may be within a group of real NCCL's.
  void run(const Call& call) const;

  // Any thread may call these, and they do nothing if there is no such communicator.
  void check_health() const;
  void destroy();
  void abort() noexcept;

 private:
  ncclComm_t release();
  void reduce(const Call& call, ncclRedOp_t op) const;

  /// Keeps a watchdog's question from meeting a communicator that is being freed.
  mutable std::mutex release_mutex_;
  std::atomic<ncclComm_t> real_;
};

/// Runs `body` as one group of real NCCL's, or only estimates its time.
void in_real_group(const std::function<void()>& body, ncclSimInfo_t* estimate = nullptr);

}  // namespace narrowcast::nccl
