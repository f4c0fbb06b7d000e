#include "nccl/group.h"

#include <algorithm>
#include <future>
#include <list>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "nccl/errors.h"

namespace narrowcast::nccl {
namespace {

/// Each queue's tasks run in order, and different queues run at the same time.
template <class Key>
using TaskQueues = std::map<Key, std::vector<Group::Task>>;

/// Waits for every queue, and throws the failure of one that failed.
template <class Key>
void run(const TaskQueues<Key>& queues) {
  if (queues.empty()) return;
  const auto run_queue = [](const std::vector<Group::Task>& tasks) {
    for (const Group::Task& task : tasks) task();
  };
  std::vector<std::future<void>> others;
  for (auto queue = std::next(queues.begin()); queue != queues.end(); ++queue) {
    others.push_back(std::async(std::launch::async, run_queue, std::cref(queue->second)));
  }
  run_queue(queues.begin()->second);
  for (std::future<void>& other : others) other.get();
}

/// Communicators that share a stream share a queue, so that all ranks launch them in one order.
/// Ranks of one communicator never do, since each may wait for the other.
class QueueChooser {
 public:
  using Key = std::tuple<int, const void*, int>;

  Key queue_of(const Comm& comm, const Call& first) {
    if (first.device == NCAST_CPU) return {NCAST_CPU, &comm, 0};
    return {first.device, first.stream, ranks_seen_[{comm.id(), first.device, first.stream}]++};
  }

 private:
  std::map<std::tuple<uint64_t, int, const void*>, int> ranks_seen_;
};

/// Carries the order of the calling thread's own default stream to a queue's thread, and back.
class PerThreadStreamBridge {
 public:
  PerThreadStreamBridge(int device, cudaStream_t per_thread)
      : device_(device), stream_(per_thread) {
    const driver::DeviceScope scope(device_);
    event_.emplace().record(stream_);
  }

  void run_task(const Group::Task& task) {
    const driver::DeviceScope scope(device_);
    event_->make_wait(stream_);
    task();
    event_->record(stream_);
  }

  void join() const {
    const driver::DeviceScope scope(device_);
    event_->make_wait(stream_);
  }

 private:
  int device_;
  cudaStream_t stream_;
  std::optional<driver::Event> event_;
};

bool is_on_per_thread_stream(const Call& call) {
  return call.device != NCAST_CPU && driver::is_per_thread(call.stream);
}

}  // namespace

Group& Group::of_this_thread() {
  thread_local Group group;
  return group;
}

void Group::end() {
  const Group ended = leave();
  QueueChooser chooser;
  TaskQueues<QueueChooser::Key> calls;
  std::list<PerThreadStreamBridge> bridges;
  for (const Batch& batch : ended.batches_) {
    Task task = [&batch] { batch.comm->run(batch.calls); };
    const auto own = std::find_if(batch.calls.begin(), batch.calls.end(), is_on_per_thread_stream);
    if (own != batch.calls.end() && ended.batches_.size() > 1) {
      PerThreadStreamBridge& bridge = bridges.emplace_back(own->device, own->stream);
      task = [&bridge, task] { bridge.run_task(task); };
    }
    calls[chooser.queue_of(*batch.comm, batch.calls.front())].push_back(std::move(task));
  }
  run(calls);
  for (const PerThreadStreamBridge& bridge : bridges) bridge.join();
  TaskQueues<ncclComm_t> lifecycle;
  for (const auto& [owner, task] : ended.lifecycle_tasks_) lifecycle[owner].push_back(task);
  run(lifecycle);
}

void Group::simulate(ncclSimInfo_t* estimate) {
  const bool is_outermost = depth_ == 1;
  const Group ended = leave();
  if (!is_outermost) return;
  const auto queue_all = [&] {
    for (const Batch& batch : ended.batches_) {
      for (const Call& call : batch.calls) batch.comm->fallback().run(call);
    }
  };
  in_real_group(queue_all, &required(estimate, "the place for the estimate"));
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

void Group::add(ncclComm_t owner, Task task) {
  if (depth_ == 0) return task();
  lifecycle_tasks_.push_back({owner, std::move(task)});
}

void Group::record_error() {
  if (depth_ > 0 && !error_) error_ = std::current_exception();
}

Group Group::leave() {
  if (depth_ == 0) fail(NCAST_INVALID_STATE, "this thread has no group to end");
  if (--depth_ > 0) return {};
  Group ended = std::exchange(*this, {});
  if (ended.error_) std::rethrow_exception(ended.error_);
  return ended;
}

}  // namespace narrowcast::nccl
