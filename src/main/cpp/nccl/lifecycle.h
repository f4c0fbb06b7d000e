#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "nccl/handles.h"

namespace narrowcast::nccl {

/// A step that may wait for other ranks on the host, such as opening or ending a communicator.
struct LifecycleTask {
  /// The communicator that was called. Its tasks run in order.
  std::shared_ptr<Slot> owner;
  std::function<void()> run;
  bool is_blocking = true;
  /// The one that the task opens, if any. It may be the owner.
  std::shared_ptr<Slot> opened = nullptr;
};

/// Runs different owners' tasks side by side. Returns ncclInProgress if some go on in the
/// background, and throws the failure of one that was waited for.
ncclResult_t run_lifecycle_tasks(std::vector<LifecycleTask> tasks);

}  // namespace narrowcast::nccl
