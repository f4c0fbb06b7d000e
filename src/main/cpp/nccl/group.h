#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "nccl/batches.h"
#include "nccl/lifecycle.h"

namespace narrowcast::nccl {

/// What one thread has asked for between ncclGroupStart and the matching ncclGroupEnd. Outside a
/// group, what is added runs at once.
class Group {
 public:
  static Group& of_this_thread();

  void start() { ++depth_; }
  bool has_started() const { return depth_ > 0; }

  /// Runs the calls, and then the lifecycle tasks. Returns ncclInProgress if some of those go on.
  ncclResult_t end();

  /// Ends the group without running it, and has real NCCL estimate its time.
  void simulate(ncclSimInfo_t* estimate);

  void add(const std::shared_ptr<Comm>& comm, const Call& call);

  /// Returns ncclInProgress if the task has started in the background.
  ncclResult_t add(LifecycleTask task);

  /// Within a group, has real NCCL hold back the calls that are forwarded to it until the end.
  void extend_to_real_nccl();

  /// Within a group, makes its end fail with the exception in flight and run nothing, since what
  /// remains would wait for the call that was refused.
  void record_error();

 private:
  /// Returns what the outermost group holds, or an empty group if that has not ended.
  Group leave();

  int depth_ = 0;
  bool is_real_group_open_ = false;
  std::vector<Batch> batches_;
  std::vector<LifecycleTask> lifecycle_tasks_;
  std::exception_ptr error_;
};

}  // namespace narrowcast::nccl
