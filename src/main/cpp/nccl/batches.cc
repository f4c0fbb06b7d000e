#include "nccl/batches.h"

#include <algorithm>
#include <exception>
#include <list>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

namespace narrowcast::nccl {
namespace {

using Task = std::function<void()>;

/// Lets every task run, since ranks elsewhere wait for them all.
class FirstFailure {
 public:
  template <class Body>
  void attempt(const Body& body) {
    try {
      body();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::exception_ptr failure_;
};

bool may_wait(const Batch& batch, const std::vector<Batch>& all) {
  // A launch waits once about a thousand are queued, and a call may take some tens of them.
  constexpr size_t kMostCallsAheadOfPeer = 32;
  bool has_peer = false;
  bool shares_gpu = false;
  for (const Batch& other : all) {
    if (&other == &batch || other.comm->id() != batch.comm->id()) continue;
    has_peer = true;
    shares_gpu |= other.comm->device() == batch.comm->device();
  }
  size_t collectives = 0;
  for (const Call& call : batch.calls) {
    if (call.device == NCAST_CPU || call.is_for_real_nccl) return true;
    // On a stream that both use, one rank's kernel would keep the other's out.
    if (shares_gpu && (driver::is_default(call.stream) || driver::is_per_thread(call.stream))) {
      return true;
    }
    if (!call.is_transfer()) ++collectives;
  }
  return batch.comm->gpu_calls_may_wait() || (has_peer && collectives > kMostCallsAheadOfPeer);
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

  void run_task(const Task& task) {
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

struct Queue {
  Worker* worker;
  std::vector<Task> tasks;

  void run() const {
    FirstFailure failure;
    for (const Task& task : tasks) failure.attempt(task);
    failure.rethrow();
  }
};

void run_side_by_side(const std::vector<Batch>& batches) {
  QueueChooser chooser;
  std::map<QueueChooser::Key, Queue> queues;
  std::list<PerThreadStreamBridge> bridges;
  for (const Batch& batch : batches) {
    Task task = [&batch] { batch.comm->run(batch.calls); };
    const auto own = std::find_if(batch.calls.begin(), batch.calls.end(), is_on_per_thread_stream);
    if (own != batch.calls.end()) {
      PerThreadStreamBridge& bridge = bridges.emplace_back(own->device, own->stream);
      task = [&bridge, task] { bridge.run_task(task); };
    }
    const QueueChooser::Key key = chooser.queue_of(*batch.comm, batch.calls.front());
    Queue& queue = queues.try_emplace(key, Queue{&batch.comm->worker(), {}}).first->second;
    queue.tasks.push_back(std::move(task));
  }
  FirstFailure failure;
  std::vector<std::future<void>> others;
  others.reserve(queues.size());
  for (auto other = std::next(queues.begin()); other != queues.end(); ++other) {
    const Queue& queue = other->second;
    failure.attempt([&] { others.push_back(queue.worker->submit([&queue] { queue.run(); })); });
  }
  failure.attempt([&] { queues.begin()->second.run(); });
  for (std::future<void>& other : others) failure.attempt([&] { other.get(); });
  for (const PerThreadStreamBridge& bridge : bridges) bridge.join();
  failure.rethrow();
}

}  // namespace

void run_batches(const std::vector<Batch>& batches) {
  const auto waits = [&](const Batch& batch) { return may_wait(batch, batches); };
  if (batches.size() > 1 && std::any_of(batches.begin(), batches.end(), waits)) {
    return run_side_by_side(batches);
  }
  FirstFailure failure;
  for (const Batch& batch : batches) failure.attempt([&] { batch.comm->run(batch.calls); });
  failure.rethrow();
}

}  // namespace narrowcast::nccl
