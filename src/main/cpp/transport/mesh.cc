#include "transport/mesh.h"

#include <sched.h>

#include <algorithm>

namespace narrowcast::transport {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using Presence = Control::Presence;

/// A few microseconds.
constexpr int kSpins = 128;

/// How long a rank yields before it sleeps.
constexpr microseconds kYieldTime{500};

/// A yield that takes this long ran another thread: the core is shared, so spinning only delays.
constexpr microseconds kSharedCoreYield{2};

/// A yield that takes this long gave a whole time slice to a thread that does not yield back.
/// Sleepers get the core sooner then, so ranks stop yielding for a while.
constexpr microseconds kLostSliceYield{1500};
constexpr milliseconds kYieldPause{30};

/// How long a rank that may not yield spins instead. It outlasts a peer's waking, or two ranks
/// would take turns to sleep through every call.
constexpr microseconds kSpinTime{50};

/// A peer that exits without closing may have done its part, so others get this long to do theirs.
constexpr milliseconds kGraceAfterDeath{400};

/// How long the reason for a broken link may lag behind the break.
constexpr milliseconds kReasonLag{200};

}  // namespace

Mesh::Mesh(int rank, const Layout& layout, std::vector<Peer> peers,
           std::vector<Descriptor> control_sockets, Clock::duration timeout)
    : rank_(rank),
      layout_(layout),
      control_(std::move(control_sockets)),
      peers_(std::move(peers)),
      timeout_(timeout) {}

void Mesh::checkpoint() {
  wake_peers();
  stop_if_asked(Clock::now());
}

void Mesh::finish() {
  if (layout_.has_tcp) wait_until([this] { return flush(); });
  wake_peers();
}

void Mesh::check_health() {
  // What was heard may have been meant to wake the thread that is in a call.
  if (control_.listen()) control_.alarm().ring();
  if (control_.has_failed()) fail_all(control_.cause());
  if (const int dead = control_.dead_peer(); dead != Control::kNobody) fail_for_loss(dead);
}

void Mesh::wait_slowly(const std::function<bool()>& is_ready) {
  wake_peers();
  const Clock::time_point start = Clock::now();
  if (!yield_until(is_ready, start)) sleep_until(is_ready, start);
  nanoseconds_waited_.add(std::chrono::nanoseconds(Clock::now() - start).count());
}

bool Mesh::yield_until(const std::function<bool()>& is_ready, Clock::time_point start) {
  for (Clock::time_point now = start; now >= next_yield_ && now - start < kYieldTime;) {
    sched_yield();
    const Clock::time_point before = std::exchange(now, Clock::now());
    const bool has_lost_slice = now - before > kLostSliceYield;
    if (has_lost_slice) next_yield_ = now + kYieldPause;
    const bool shares_core_with_rank = now - before > kSharedCoreYield && !has_lost_slice;
    // A look at a TCP link is a system call, which is pause enough.
    spins_ = layout_.has_tcp || shares_core_with_rank ? 0 : kSpins;
    if (layout_.has_tcp) flush();
    if (is_ready()) return true;
  }
  while (Clock::now() - start < kSpinTime) {
    relax();
    if (is_ready()) return true;
  }
  return false;
}

void Mesh::sleep_until(const std::function<bool()>& is_ready, Clock::time_point start) {
  const Patience patience{start + timeout_};
  bool has_announced = false;
  while (true) {
    control_.listen();
    int lost = Control::kNobody;
    for (const int peer : awaited_peers()) {
      link(peer).prepare_to_sleep();
      if (is_lost(peer)) lost = peer;
    }
    // This look comes after the peers' state was read, so that their last frames count.
    flush();
    if (is_ready()) break;

    const Clock::time_point now = Clock::now();
    stop_if_asked(now);
    if (lost != Control::kNobody && link(lost).is_stalled()) fail_for_loss(lost);
    if (now - start > kGraceAfterDeath) check_health();
    const std::vector<int> awaited = awaited_peers();
    if (awaited.empty()) continue;
    if (now >= patience.deadline) fail_for_timeout(awaited.front());
    if (now - start > timeout_ / 2 && !std::exchange(has_announced, true)) {
      control_.announce_wait(awaited.front());
    }

    std::vector<pollfd> events = {control_.alarm().event(), control_.event()};
    for (const int peer : awaited) events.push_back(link(peer).event());
    patience.nap(events.data(), events.size());
    if (events.front().revents != 0) control_.alarm().silence();
  }
  if (has_announced) control_.announce_wait(Control::kNobody);
}

bool Mesh::flush() {
  bool is_done = true;
  for (const Peer& peer : peers_) {
    if (peer.link && !peer.link->flush()) is_done = false;
  }
  return is_done;
}

void Mesh::wake_peers() {
  for (int peer = 0; peer < size(); ++peer) {
    if (peer != rank_ && link(peer).must_wake_peer()) control_.wake(peer);
  }
}

void Mesh::stop_if_asked(Clock::time_point now) {
  if (now >= next_check_) {
    next_check_ = now + kNap / 2;
    if (interruption_()) fail_all(text("the calling thread of rank ", rank_, " was interrupted"));
  }
  if (control_.has_failed()) fail_all(control_.cause());
}

std::vector<int> Mesh::awaited_peers() {
  std::vector<int> awaited;
  for (int peer = 0; peer < size(); ++peer) {
    if (peer != rank_ && link(peer).is_stalled()) awaited.push_back(peer);
  }
  return awaited;
}

bool Mesh::is_lost(int peer) {
  // A socket may still hold what a departed peer sent, so only its own end counts.
  return link(peer).is_broken() ||
         (peers_[peer].shares_memory && control_.presence(peer) != Presence::kPresent);
}

std::string Mesh::name_of(int peer) const {
  return text("rank ", peer, " (", peers_[peer].route, ")");
}

void Mesh::fail_all(const std::string& cause) {
  control_.fail(cause);
  throw Error(NCAST_COLLECTIVE_FAILED, control_.cause());
}

void Mesh::fail_for_loss(int peer) {
  const Patience patience{Clock::now() + kReasonLag};
  while (control_.presence(peer) == Presence::kPresent && !control_.has_failed() &&
         !patience.is_spent()) {
    pollfd event = control_.event();
    patience.nap(&event, 1);
    control_.listen();
  }
  const Presence presence = control_.presence(peer);
  if (presence == Presence::kPresent) {
    fail_all(text("the connection from rank ", rank_, " to ", name_of(peer), " broke"));
  }
  if (presence == Presence::kDead) {
    fail_all(name_of(peer) + " died, or exited without closing its communicator");
  }
  fail_all(text(name_of(peer), " closed its communicator while rank ", rank_, " waited for it"));
}

void Mesh::fail_for_timeout(int awaited) {
  // The awaited peer may itself be waiting: the one to blame is at the end of that chain.
  std::string chain = text("rank ", rank_, " timed out after ", in_seconds(timeout_),
                           " waiting for ", name_of(awaited));
  std::vector<bool> is_in_chain(size());
  is_in_chain[rank_] = true;
  while (true) {
    is_in_chain[awaited] = true;
    const int next = control_.awaited_by(awaited);
    if (next == Control::kNobody) {
      fail_all(text(chain, ". Check that rank ", awaited, " is running and reachable and makes ",
                    "the same calls in the same order, or raise the timeout"));
    }
    if (is_in_chain[next]) {
      fail_all(text(chain, ", which waits for rank ", next,
                    ". The ranks wait for each other: check the order of sends and receives"));
    }
    chain += ", which waits for " + name_of(next);
    awaited = next;
  }
}

}  // namespace narrowcast::transport
