#include "cpu/threads.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/environment.h"
#include "os/processor.h"

namespace narrowcast::cpu {
namespace {

/// More threads than this add nothing to work that waits for memory.
constexpr int kMostDefaultThreads = 16;

/// A worker ends after this long with no job, so a host that has dropped the library keeps none.
constexpr std::chrono::seconds kIdleTime{1};

struct Job {
  const std::function<void(int64_t)>& task;
  const int64_t count;
  std::atomic<int64_t> next{0};
  int helpers = 0;

  void work() {
    for (int64_t index = next++; index < count; index = next++) task(index);
  }
};

/// Workers that help with one job at a time. A caller waits only for those that joined its job, so
/// it finishes even if none can start, or if they were lost in a fork.
class Pool {
 public:
  void run(Job& job) {
    if (taken_.exchange(true)) return job.work();
    publish(&job);
    job_posted_.notify_all();
    start_missing_workers();
    job.work();
    publish(nullptr);
    std::unique_lock lock(mutex_);
    helper_left_.wait(lock, [&] { return job.helpers == 0; });
    taken_ = false;
  }

 private:
  void publish(Job* job) {
    const std::lock_guard lock(mutex_);
    job_ = job;
  }

  void start_missing_workers() {
    try {
      for (; workers_ < thread_count() - 1; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer workers will do
    }
  }

  void serve() {
    os::name_thread("narrowcast");
    std::unique_lock lock(mutex_);
    const auto has_work = [&] { return job_ != nullptr && job_->next < job_->count; };
    while (job_posted_.wait_for(lock, kIdleTime, has_work)) {
      Job& job = *job_;
      ++job.helpers;
      lock.unlock();
      job.work();
      lock.lock();
      if (--job.helpers == 0) helper_left_.notify_one();
    }
    --workers_;
  }

  std::atomic<bool> taken_{false};
  std::atomic<int> workers_{0};
  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable helper_left_;
  Job* job_ = nullptr;
};

int default_thread_count() {
  return static_cast<int>(std::min<int64_t>(kMostDefaultThreads, os::usable_cores()));
}

}  // namespace

int thread_count() {
  static const auto count = static_cast<int>(
      environment_integer("NARROWCAST_THREADS", 1, 1024).value_or(default_thread_count()));
  return count;
}

void run_tasks(int64_t count, const std::function<void(int64_t)>& task) {
  // Never destroyed: its threads outlive static destructors.
  static Pool* const pool = new Pool;
  Job job{task, count};
  pool->run(job);
}

}  // namespace narrowcast::cpu
