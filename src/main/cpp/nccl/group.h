#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "nccl/comm.h"

namespace narrowcast::nccl {

/// What one thread has asked for between ncclGroupStart and the matching ncclGroupEnd. Outside a
/// group, what is added runs at once.
///
/// One thread may drive several ranks, and each of them waits for the others, so at a group's end
/// the communicators run side by side, on threads of their own.
class Group {
 public:
  using Task = std::function<void()>;

  static Group& of_this_thread();

  void start() { ++depth_; }
  void end();

  /// Ends the group without running it, and has real NCCL estimate its time.
  void simulate(ncclSimInfo_t* estimate);

  void add(const std::shared_ptr<Comm>& comm, const Call& call);

  /// Adds a task that opens or ends a communicator. These run after the calls, and in order among
  /// those with the same `owner`.
  void add(ncclComm_t owner, Task task);

  /// Within a group, makes its end fail with the exception in flight and run nothing, since what
  /// remains would wait for the call that was refused.
  void record_error();

 private:
  struct Batch {
    std::shared_ptr<Comm> comm;
    std::vector<Call> calls;
  };

  struct LifecycleTask {
    ncclComm_t owner;
    Task task;
  };

  /// Returns what the outermost group holds, or an empty group if that has not ended.
  Group leave();

  int depth_ = 0;
  std::vector<Batch> batches_;
  std::vector<LifecycleTask> lifecycle_tasks_;
  std::exception_ptr error_;
};

}  // namespace narrowcast::nccl
