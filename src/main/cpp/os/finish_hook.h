#pragma once

#include <sys/types.h>

#include <functional>

namespace narrowcast::os {

/// Runs an action if this process exits with status 0 while the hook exists. Other threads still
/// run then. A forked child does not run its parent's hooks.
class FinishHook {
 public:
  explicit FinishHook(std::function<void()> action);
  FinishHook(const FinishHook&) = delete;
  FinishHook& operator=(const FinishHook&) = delete;

  /// Waits for the action, if it is running.
  ~FinishHook();

 private:
  static void run_all(int status, void* unused);

  std::function<void()> action_;
  pid_t process_;
};

}  // namespace narrowcast::os
