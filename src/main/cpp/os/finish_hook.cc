#include "os/finish_hook.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>

namespace narrowcast::os {
namespace {

struct Hooks {
  std::mutex mutex;
  std::set<const FinishHook*> all;
  /// Lets a forked child leave the mutex alone, which a thread that it lacks may hold.
  std::atomic<pid_t> latest_process{0};
};

/// Never destroyed, since other threads may open and close communicators during the exit.
Hooks& hooks() {
  static auto* const instance = new Hooks;
  return *instance;
}

}  // namespace

FinishHook::FinishHook(std::function<void()> action)
    : action_(std::move(action)), process_(getpid()) {
  const std::lock_guard lock(hooks().mutex);
  if (hooks().latest_process.exchange(process_) == 0) on_exit(run_all, nullptr);
  hooks().all.insert(this);
}

FinishHook::~FinishHook() {
  const std::lock_guard lock(hooks().mutex);
  hooks().all.erase(this);
}

void FinishHook::run_all(int status, void* /*unused*/) {
  if (status != 0 || hooks().latest_process != getpid()) return;
  const std::lock_guard lock(hooks().mutex);
  for (const FinishHook* hook : hooks().all) {
    if (hook->process_ == getpid()) hook->action_();
  }
}

}  // namespace narrowcast::os
