#include "nccl/group.h"

#include <algorithm>
#include <utility>

#include "nccl/real.h"

namespace narrowcast::nccl {

Group& Group::of_this_thread() {
  thread_local Group group;
  return group;
}

ncclResult_t Group::end() {
  Group ended = leave();
  run_batches(ended.batches_);
  return run_lifecycle_tasks(std::move(ended.lifecycle_tasks_));
}

void Group::simulate(ncclSimInfo_t* estimate) {
  const bool is_outermost = depth_ == 1;
  const Group ended = leave();
  if (!is_outermost) return;
  ncclSimInfo_t& place = required(estimate, "the place for the estimate");
  std::vector<LifecycleTask> openings;
  for (const Batch& batch : ended.batches_) {
    // Only a collective shows that every rank is here.
    const auto is_transfer = [](const Call& call) { return call.is_transfer(); };
    if (std::all_of(batch.calls.begin(), batch.calls.end(), is_transfer)) continue;
    openings.push_back({std::make_shared<Slot>(), [&batch] { batch.comm->open_fallback(); }});
  }
  run_lifecycle_tasks(std::move(openings));
  const auto queue_all = [&] {
    for (const Batch& batch : ended.batches_) {
      for (const Call& call : batch.calls) batch.comm->fallback().run(call);
    }
  };
  in_real_group(queue_all, &place);
}

void Group::add(const std::shared_ptr<Comm>& comm, const Call& call) {
  if (depth_ == 0) return comm->run({call});
  const auto batch = std::find_if(batches_.begin(), batches_.end(),
                                  [&](const Batch& other) { return other.comm == comm; });
  if (batch == batches_.end()) {
    batches_.push_back({comm, {call}});
  } else {
    batch->calls.push_back(call);
  }
}

ncclResult_t Group::add(LifecycleTask task) {
  lifecycle_tasks_.push_back(std::move(task));
  return depth_ == 0 ? run_lifecycle_tasks(std::exchange(lifecycle_tasks_, {})) : ncclSuccess;
}

void Group::extend_to_real_nccl() {
  if (depth_ == 0 || is_real_group_open_) return;
  NARROWCAST_CALL_REAL(ncclGroupStart);
  is_real_group_open_ = true;
}

void Group::record_error() {
  if (depth_ > 0 && !error_) error_ = std::current_exception();
}

Group Group::leave() {
  if (depth_ == 0) fail(NCAST_INVALID_STATE, "this thread has no group to end");
  if (--depth_ > 0) return {};
  Group ended = std::exchange(*this, {});
  if (ended.is_real_group_open_) NARROWCAST_CALL_REAL(ncclGroupEnd);
  if (ended.error_) std::rethrow_exception(ended.error_);
  return ended;
}

}  // namespace narrowcast::nccl
