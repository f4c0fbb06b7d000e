#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "net/connector.h"

namespace narrowcast::net {

/// Answers at the port of a communicator that has been shrunk and closed, on a thread of its own.
///
/// A port that refuses calls means that its rank has exited. So without this, a rank that has
/// missed the shrink would take the survivors for dead, and carry on as a second job.
class Signpost {
 public:
  explicit Signpost(uint64_t epoch) : epoch_(epoch), thread_([this] { serve(); }) {}
  Signpost(const Signpost&) = delete;
  Signpost& operator=(const Signpost&) = delete;
  ~Signpost();

  /// From now on, every caller hears these notices.
  void take_over(Listener listener, std::vector<Notice> notices);

 private:
  void serve();

  uint64_t epoch_;
  std::mutex mutex_;
  Listener listener_;
  std::vector<Notice> notices_;
  std::atomic<bool> is_closing_{false};
  os::Waker waker_;
  std::thread thread_;
};

}  // namespace narrowcast::net
