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

/// Tasks that run in order within a lane, and at the same time in different lanes.
template <class Key>
using Lanes = std::map<Key, std::vector<Group::Task>>;

/// Waits for every lane, and throws the failure of one that failed.
template <class Key>
void run(const Lanes<Key>& lanes) {
  if (lanes.empty()) return;
  const auto run_lane = [](const std::vector<Group::Task>& tasks) {
    for (const Group::Task& task : tasks) task();
  };
  std::vector<std::future<void>> others;
  for (auto lane = std::next(lanes.begin()); lane != lanes.end(); ++lane) {
    others.push_back(std::async(std::launch::async, run_lane, std::cref(lane->second)));
  }
  run_lane(lanes.begin()->second);
  for (std::future<void>& other : others) other.get();
}

/// Communicators that share a stream share a lane, so that all ranks queue them in one order. Ranks
/// of one communicator never do, since each may wait for the other.
class LaneChooser {
 public:
  using Key = std::tuple<int, const void*, int>;

  Key lane_of(const Comm& comm, const Call& first) {
    if (first.device == NCAST_CPU) return {NCAST_CPU, &comm, 0};
    return {first.device, first.stream, ranks_seen_[{comm.world(), first.device, first.stream}]++};
  }

 private:
  std::map<std::tuple<uint64_t, int, const void*>, int> ranks_seen_;
};

/// Carries the order of the calling thread's own default stream to a lane's thread, and back.
class Handover {
 public:
  Handover(int device, cudaStream_t per_thread) : device_(device), stream_(per_thread) {
    const driver::DeviceScope scope(device_);
    event_.emplace().record(stream_);
  }

  void run_on_lane(const Group::Task& task) {
    const driver::DeviceScope scope(device_);
    event_->make_wait(stream_);
    task();
    event_->record(stream_);
  }

  void take_back() const {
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
  LaneChooser chooser;
  Lanes<LaneChooser::Key> calls;
  std::list<Handover> handovers;
  for (const Batch& batch : ended.batches_) {
    Task task = [&batch] { batch.comm->run(batch.calls); };
    const auto own = std::find_if(batch.calls.begin(), batch.calls.end(), is_on_per_thread_stream);
    if (own != batch.calls.end() && ended.batches_.size() > 1) {
      Handover& handover = handovers.emplace_back(own->device, own->stream);
      task = [&handover, task] { handover.run_on_lane(task); };
    }
    calls[chooser.lane_of(*batch.comm, batch.calls.front())].push_back(std::move(task));
  }
  run(calls);
  for (const Handover& handover : handovers) handover.take_back();
  Lanes<ncclComm_t> errands;
  for (const Errand& errand : ended.errands_) errands[errand.owner].push_back(errand.task);
  run(errands);
}

void Group::simulate(ncclSimInfo_t* estimate) {
  const bool is_outermost = depth_ == 1;
  const Group ended = leave();
  if (!is_outermost) return;
  const auto queue_all = [&] {
    for (const Batch& batch : ended.batches_) {
      for (const Call& call : batch.calls) batch.comm->twin().run(call);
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
  errands_.push_back({owner, std::move(task)});
}

void Group::spoil() {
  if (depth_ > 0 && !refusal_) refusal_ = std::current_exception();
}

Group Group::leave() {
  if (depth_ == 0) fail(NCAST_INVALID_STATE, "this thread has no group to end");
  if (--depth_ > 0) return {};
  Group ended = std::exchange(*this, {});
  if (ended.refusal_) std::rethrow_exception(ended.refusal_);
  return ended;
}

}  // namespace narrowcast::nccl
