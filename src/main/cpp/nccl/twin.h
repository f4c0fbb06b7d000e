#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "nccl/call.h"

namespace narrowcast::nccl {

/// A caller's configuration. The shim reads none of it, and keeps it for real NCCL.
class Config {
 public:
  Config() = default;

  /// Null is the defaults.
  explicit Config(const ncclConfig_t* given);

  /// The same, except that calls always block, as the shim's do. Null for the defaults.
  ncclConfig_t* for_real_nccl() {
    return bytes_.empty() ? nullptr : reinterpret_cast<ncclConfig_t*>(bytes_.data());
  }

 private:
  std::vector<std::byte> bytes_;
};

/// Real NCCL's communicator of the same ranks, which gets the calls that the shim leaves to it.
class Twin {
 public:
  /// Takes ownership. With null, each use throws why there is none.
  explicit Twin(ncclComm_t real) : real_(real) {}
  Twin(const Twin&) = delete;
  Twin& operator=(const Twin&) = delete;
  ~Twin() { abort(); }

  bool exists() const { return real_ != nullptr; }
  ncclComm_t get() const;

  /// Queues one call, which may be within a group of real NCCL's.
  void run(const Call& call) const;

  // Any thread may call these, and they do nothing if there is no twin.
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
