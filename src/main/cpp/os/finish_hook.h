#pragma once

#include <functional>

namespace narrowcast::os {

/// Runs an action if this process exits with status 0 while the hook exists. Other threads still
/// run then. A forked child does not run its parent's hooks.
///
/// Windows and macOS do not tell the status, so there it runs at every exit but a kill or a crash.
class FinishHook {
 public:
  explicit FinishHook(std::function<void()> action);
  FinishHook(const FinishHook&) = delete;
  FinishHook& operator=(const FinishHook&) = delete;

  /// Waits for the action, if it is running.
  ~FinishHook();

 private:
  /// Has the system call `run_all` at such an exit. Each system defines it.
  static void watch_exit();

  /// Returns whether there was any.
  static bool run_all();

  std::function<void()> action_;
  int process_;
};

}  // namespace narrowcast::os
