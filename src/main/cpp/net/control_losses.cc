// How `Control` notices lost ranks and hosts, and how failures reach every rank.

#include <algorithm>
#include <numeric>
#include <set>

#include "net/control.h"

namespace narrowcast::net {
namespace {

using os::Clock;
using Kind = Notice::Kind;

/// How long a peer whose connection was closed unannounced has to answer a new call. Its host may
/// be gone with it, as a pod's address is, and then nothing refuses that call.
constexpr std::chrono::milliseconds kTimeToShowLife{250};

/// A cause may quote a user's text.
constexpr size_t kLongestCause = 10'000;

/// The ranks host by host, and where `rank` is among them.
std::pair<std::vector<int>, int> ring_around(int rank, const std::vector<int>& hosts) {
  std::vector<int> order(hosts.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return hosts[a] < hosts[b]; });
  const auto place = std::find(order.begin(), order.end(), rank) - order.begin();
  return {std::move(order), static_cast<int>(place)};
}

}  // namespace

std::vector<int> control_neighbours(int rank, const std::vector<int>& hosts) {
  constexpr int kChildren = 4;
  const int size = static_cast<int>(hosts.size());
  const auto [order, place] = ring_around(rank, hosts);
  std::set<int> ranks = {order[(place + 1) % size], order[(place + size - 1) % size],
                         order[std::max(place - 1, 0) / kChildren]};
  for (int child = place * kChildren + 1; child <= (place + 1) * kChildren && child < size;
       ++child) {
    ranks.insert(order[child]);
  }
  ranks.erase(rank);
  return {ranks.begin(), ranks.end()};
}

void Control::fail(const std::string& cause, int leaver) {
  const std::lock_guard lock(mutex_);
  record_failure(cause, leaver);
}

Failure Control::failure(const std::string& message) const {
  const std::lock_guard lock(mutex_);
  std::set<int> ranks;
  if (leaver_ != kNobody) ranks.insert(leaver_);
  for (const auto& [rank, peer] : peers_) {
    if (peer.presence == Presence::kDead || peer.presence == Presence::kCutOff) ranks.insert(rank);
  }
  return {message, {ranks.begin(), ranks.end()}};
}

Control::Presence Control::presence(int peer) const {
  const std::lock_guard lock(mutex_);
  return known(peer).presence;
}

void Control::heed_loss(int teller, int rank, Presence presence) {
  // What a rank saw from the other side of a cut says nothing about this side.
  Presence& of_teller = peers_[teller].presence;
  if (!directory_.has_rank(rank) || of_teller == Presence::kCutOff) return;
  if (rank == directory_.rank()) {
    // The teller has given this rank up, so in a shrink neither may wait for the other.
    if (of_teller == Presence::kPresent) of_teller = Presence::kCutOff;
    news_.wake();
  } else if (presence == Presence::kDead || directory_.is_remote(rank)) {
    record_loss(rank, presence);
  }
}

// A proxy or a firewall can end a connection between two live ranks. If each then took the other
// for dead, both would carry on alone. So a new call has to settle it.
void Control::heed_end(const Session& session) {
  Peer& peer = peers_[session.peer];
  if (session.stream.is_damaged()) return record_damage(session.peer);
  if (!session.is_greeted || peer.presence != Presence::kPresent) return;
  if (directory_.shares_memory(directory_.rank(), session.peer) || peer.reach == Reach::kRefused) {
    return record_loss(session.peer, Presence::kDead);
  }
  const Clock::time_point verdict = os::was_closed_in_order(session.stream.socket())
                                        ? Clock::now() + kTimeToShowLife
                                        : Clock::time_point::max();
  peer.doubt = std::min(verdict, peer.doubt.value_or(verdict));
  call(session.peer, Purpose::kControl);
}

void Control::look_for_losses() {
  const Clock::time_point now = Clock::now();
  for (auto& [rank, peer] : peers_) {
    if (peer.doubt && now > *peer.doubt) record_loss(rank, Presence::kDead);
  }
  if (!host_watch_.is_due(now)) return;
  const Clock::time_point limit = host_watch_.look(now);
  std::vector<int> silent = connector_.silent_since(limit);
  for (const Session& session : sessions_) {
    if (!session.is_over && directory_.is_remote(session.peer) &&
        now - os::silence_of(session.stream.socket()) < limit) {
      silent.push_back(session.peer);
    }
  }
  for (const int peer : silent) {
    if (known(peer).presence == Presence::kCutOff) continue;
    for (const int rank : directory_.ranks_on_host_of(peer)) record_loss(rank, Presence::kCutOff);
  }
  if (silent.empty() || has_failed()) return;
  record_failure(text(directory_.host_name_of(silent.front()), " has not answered rank ",
                      directory_.rank(), " for ", os::in_seconds(directory_.network().host_timeout),
                      ". Check that host and the network, or raise NARROWCAST_HOST_TIMEOUT"));
}

// Ranks that have left can cut both the tree and the ring. But if each that has news tells the next
// one that is still there, all hear it.
void Control::reach_next_in_ring() {
  if (spread_.empty()) return;
  if (!rest_of_ring_) {
    auto [order, place] = ring_around(directory_.rank(), directory_.hosts());
    std::rotate(order.begin(), order.begin() + place, order.end());
    rest_of_ring_.emplace(order.rbegin(), order.rend() - 1);
  }
  for (std::vector<int>& rest = *rest_of_ring_; !rest.empty(); rest.pop_back()) {
    Peer& next = peers_[rest.back()];
    if (next.presence != Presence::kPresent || next.reach != Reach::kNoError) continue;
    // A session gets the news when it starts, and shows it if that rank leaves too.
    next.is_kept = true;
    return;
  }
}

void Control::record_failure(const std::string& cause, int leaver) {
  if (has_failed()) return;
  cause_ = cause.substr(0, kLongestCause);
  leaver_ = leaver;
  has_failed_.store(true, std::memory_order_release);
  // Every rank passes the cause on, so that nobody mistakes its leaving for the cause.
  spread({Kind::kFailed, leaver, cause_});
}

void Control::record_loss(int rank, Presence presence) {
  Peer& peer = peers_[rank];
  peer.doubt.reset();
  if (peer.presence != Presence::kPresent) return;
  peer.presence = presence;
  if (presence == Presence::kDead && dead_peer_ == kNobody) dead_peer_ = rank;
  spread({presence == Presence::kDead ? Kind::kDied : Kind::kCutOff, rank});
}

void Control::record_damage(int peer) {
  record_failure(describe_damage(text("rank ", directory_.rank()), directory_.name_of(peer)));
}

void Control::record_survival(int peer) {
  if (!std::exchange(peers_[peer].doubt, std::nullopt)) return;
  record_failure(directory_.describe_break(peer));
}

}  // namespace narrowcast::net
