#include "os/finish_hook.h"

#include <atomic>
#include <mutex>
#include <set>

#include "base/system.h"

namespace narrowcast::os {
namespace {

struct Hooks {
  std::mutex mutex;
  std::set<const FinishHook*> all;
  /// Lets a forked child leave the mutex alone, which a thread that it lacks may hold.
  std::atomic<int> latest_process{0};
};

/// Never destroyed, since other threads may open and close communicators during the exit.
Hooks& hooks() {
  static auto* const instance = new Hooks;
  return *instance;
}

}  // namespace

FinishHook::FinishHook(std::function<void()> action)
    : action_(std::move(action)), process_(process_id()) {
  const std::lock_guard lock(hooks().mutex);
  if (hooks().latest_process.exchange(process_) == 0) watch_exit();
  hooks().all.insert(this);
}

FinishHook::~FinishHook() {
  const std::lock_guard lock(hooks().mutex);
  hooks().all.erase(this);
}

bool FinishHook::run_all() {
  if (hooks().latest_process != process_id()) return false;
  const std::lock_guard lock(hooks().mutex);
  for (const FinishHook* hook : hooks().all) {
    if (hook->process_ == process_id()) hook->action_();
  }
  return !hooks().all.empty();
}

}  // namespace narrowcast::os
