#include "schedule/simulator.h"

#include <algorithm>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <stdexcept>

#include "abi/collective_arguments.h"
#include "exec/host/step_runner.h"
#include "net/link.h"

namespace narrowcast::collective {
namespace {

struct Sent {
  std::vector<std::byte> payload;
  int64_t step;
};

class Rank;

struct World {
  const Simulator& simulator;
  std::vector<std::unique_ptr<Rank>> ranks = {};
  std::deque<int> runnable = {};
  std::vector<int64_t> bytes_from_host = std::vector<int64_t>(simulator.topology.host_count);
  std::vector<int64_t> bytes_to_host = bytes_from_host;
  Costs costs = {};
};

/// A rank is its own transport. It takes a step only when all of the step's links are ready at
/// once, which asks more of a schedule than real links do.
class Rank {
 public:
  Rank(World& world, const Call& call, HostAlgorithm algorithm)
      : world_(world),
        call_(call),
        schedule_(make_schedule(algorithm, call_.request, call_.arithmetic.combining,
                                world.simulator.topology, call_.rank)),
        runner_(call_, {algorithm, call_, world.simulator.topology, host_of(call_.rank)}, *this,
                workspace_) {}

  void run_until_blocked() {
    is_queued_ = false;
    while (!is_done()) {
      if (next_ == steps_.steps.size()) {
        steps_.clear();
        next_ = 0;
        has_more_ = schedule_->advance(steps_, 1);
        continue;
      }
      if (!is_ready(steps_.steps[next_])) return;
      runner_.run(steps_, steps_.steps[next_++]);
    }
  }

  bool is_done() const { return !has_more_ && next_ == steps_.steps.size(); }
  int64_t connections() const { return static_cast<int64_t>(inboxes_.size()); }

  bool has_unread_frames() const {
    return std::any_of(inboxes_.begin(), inboxes_.end(),
                       [](const auto& inbox) { return !inbox.second.empty(); });
  }

  void send(int peer, const Place& source, int64_t bytes) {
    send_filled(peer, bytes, [&](std::byte* to) { std::copy_n(Pinned(source).get(), bytes, to); });
  }

  template <class Fill>
  void send_filled(int peer, int64_t bytes, const Fill& fill) {
    inboxes_[peer];
    fill(outbox(peer).emplace_back(Sent{std::vector<std::byte>(bytes), step_ + 1}).payload.data());
    world_.costs.largest_frame = std::max(world_.costs.largest_frame, bytes);
    if (host_of(peer) != host_of(call_.rank)) {
      world_.bytes_from_host[host_of(call_.rank)] += bytes;
      world_.bytes_to_host[host_of(peer)] += bytes;
    }
    wake(peer);
  }

  void receive(int peer, const Place& target, int64_t bytes) {
    const std::byte* payload = borrow(peer, bytes, bytes);
    std::copy_n(payload, bytes, Pinned(target).get());
    release(peer, bytes);
  }

  void expect(int) {}

  const std::byte* borrow(int peer, int64_t least, int64_t& bytes) {
    const Sent& frame = inboxes_[peer].front();
    const auto size = static_cast<int64_t>(frame.payload.size());
    if (size < least || size > bytes) throw std::logic_error("a frame has the wrong size");
    bytes = size;
    step_ = std::max(step_, frame.step);
    world_.costs.steps = std::max(world_.costs.steps, step_);
    return frame.payload.data();
  }

  void release(int peer, int64_t) {
    inboxes_[peer].pop_front();
    wake(peer);
  }

 private:
  int host_of(int rank) const { return world_.simulator.hosts[rank]; }
  std::list<Sent>& outbox(int peer) { return world_.ranks[peer]->inboxes_[call_.rank]; }

  void wake(int peer) {
    if (!std::exchange(world_.ranks[peer]->is_queued_, true)) world_.runnable.push_back(peer);
  }

  bool is_ready(const Step& step) {
    const End* sources = steps_.sources_of(step);
    const auto is_late = [&](const End& end) {
      return end.is_peer() && inboxes_[end.index].empty();
    };
    return std::none_of(sources, sources + step.source_count, is_late) &&
           (!step.target.is_peer() ||
            outbox(step.target.index).size() < world_.simulator.frames_in_flight);
  }

  World& world_;
  Call call_;
  std::unique_ptr<Schedule> schedule_;
  Workspace workspace_;
  StepRunner<Rank> runner_;
  std::map<int, std::list<Sent>> inboxes_;
  Steps steps_;
  size_t next_ = 0;
  int64_t step_ = 0;
  bool has_more_ = true;
  bool is_queued_ = true;
};

}  // namespace

const size_t Simulator::kFramesInFlight = net::kFramesInFlight;

Costs Simulator::run(const std::vector<ncast_request>& requests,
                     std::optional<HostAlgorithm> algorithm) const {
  World world{*this};
  const int size = topology.size();
  for (int rank = 0; rank < size; ++rank) {
    const Request request = abi::read_request(&requests[rank], rank, size);
    const Call call{request, plan_arithmetic(request, topology, rank), {}, rank, size};
    const HostAlgorithm chosen =
        choose_host_algorithm(request, call.arithmetic.combining, topology);
    world.ranks.push_back(std::make_unique<Rank>(world, call, algorithm.value_or(chosen)));
    world.runnable.push_back(rank);
  }
  for (; !world.runnable.empty(); world.runnable.pop_front()) {
    world.ranks[world.runnable.front()]->run_until_blocked();
  }
  Costs costs = world.costs;
  bool has_unread_frames = false;
  for (const std::unique_ptr<Rank>& rank : world.ranks) {
    costs.connections = std::max(costs.connections, rank->connections());
    costs.deadlocked += rank->is_done() ? 0 : 1;
    has_unread_frames = has_unread_frames || rank->has_unread_frames();
  }
  if (has_unread_frames && costs.deadlocked == 0) throw std::logic_error("a frame was never read");
  const auto largest = [](const auto& all) { return *std::max_element(all.begin(), all.end()); };
  costs.bytes_from_host = largest(world.bytes_from_host);
  costs.bytes_to_host = largest(world.bytes_to_host);
  return costs;
}

}  // namespace narrowcast::collective
