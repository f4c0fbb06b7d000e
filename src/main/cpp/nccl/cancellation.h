#pragma once

#include <atomic>
#include <mutex>

#include "narrowcast.h"

namespace narrowcast::nccl {

/// Lets any thread end the waits of a communicator that is still opening.
class Cancellation {
 public:
  /// While it lives, cancelling aborts a core too, whose calls then need no `caller`.
  class Scope {
   public:
    Scope(Cancellation& cancellation, ncast_comm* core) : cancellation_(cancellation) {
      cancellation_.watch(core);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { cancellation_.watch(nullptr); }

   private:
    Cancellation& cancellation_;
  };

  void cancel() {
    const std::lock_guard lock(mutex_);
    is_cancelled_ = true;
    abort_if_cancelled();
  }

  bool is_cancelled() const { return is_cancelled_; }

  /// For the calls that make the core.
  ncast_caller caller() {
    const auto ask = [](void* self) -> int32_t {
      return static_cast<Cancellation*>(self)->is_cancelled() ? 1 : 0;
    };
    return {sizeof(ncast_caller), this, ask, nullptr, nullptr};
  }

 private:
  void watch(ncast_comm* core) {
    const std::lock_guard lock(mutex_);
    core_ = core;
    abort_if_cancelled();
  }

  void abort_if_cancelled() {
    if (is_cancelled_ && core_ != nullptr) ncast_comm_abort(core_, "it gave up while opening");
  }

  std::mutex mutex_;
  std::atomic<bool> is_cancelled_{false};
  ncast_comm* core_ = nullptr;
};

}  // namespace narrowcast::nccl
