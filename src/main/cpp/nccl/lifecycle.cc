#include "nccl/lifecycle.h"

#include <algorithm>
#include <future>
#include <map>
#include <thread>
#include <utility>

namespace narrowcast::nccl {
namespace {

using Queue = std::vector<LifecycleTask>;

void run_now(const Queue& queue) {
  for (const LifecycleTask& task : queue) {
    try {
      task.run();
    } catch (...) {
      if (task.opened) unregister_slot(task.opened->handle());
      throw;
    }
  }
}

/// As in NCCL, a parent is in progress until its child has opened.
void for_each_slot(const LifecycleTask& task, void (Slot::*action)()) {
  if (task.opened) (*task.opened.*action)();
  (*task.owner.*action)();
}

void finish(LifecycleTask& task, const std::exception_ptr& failure) {
  if (failure) (task.opened ? task.opened : task.owner)->record_failure(failure);
  // First, so that whoever then ends a communicator holds the last reference to it.
  task.run = nullptr;
  for_each_slot(task, &Slot::end_background_work);
}

void run_in_background(Queue tasks) {
  const auto queue = std::make_shared<Queue>(std::move(tasks));
  for (const LifecycleTask& task : *queue) for_each_slot(task, &Slot::begin_background_work);
  try {
    std::thread([queue] {
      for (LifecycleTask& task : *queue) {
        std::exception_ptr failure;
        try {
          task.run();
        } catch (...) {
          failure = std::current_exception();
        }
        finish(task, failure);
      }
    }).detach();
  } catch (...) {
    for (LifecycleTask& task : *queue) finish(task, std::current_exception());
    throw;
  }
}

}  // namespace

ncclResult_t run_lifecycle_tasks(std::vector<LifecycleTask> tasks) {
  std::map<ncclComm_t, Queue> queues;
  for (LifecycleTask& task : tasks) {
    Queue& queue = queues[task.owner->handle()];
    queue.push_back(std::move(task));
  }
  ncclResult_t result = ncclSuccess;
  const Queue* own = nullptr;
  std::vector<std::future<void>> others;
  for (auto& [owner, queue] : queues) {
    const auto is_blocking = [](const LifecycleTask& task) { return task.is_blocking; };
    if (std::none_of(queue.begin(), queue.end(), is_blocking)) {
      run_in_background(std::move(queue));
      result = ncclInProgress;
    } else if (own == nullptr) {
      own = &queue;
    } else {
      others.push_back(std::async(std::launch::async, run_now, std::cref(queue)));
    }
  }
  if (own != nullptr) run_now(*own);
  for (std::future<void>& other : others) other.get();
  return result;
}

}  // namespace narrowcast::nccl
