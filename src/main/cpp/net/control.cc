#include "net/control.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace narrowcast::net {
namespace {

using namespace std::chrono_literals;
using os::Clock;
using Kind = Notice::Kind;

/// Between a waiting rank's questions to the one that it waits for.
constexpr auto kQuestionPause = 100ms;

/// A rank that takes longer to answer may have been stopped, so what it said last no longer counts.
constexpr auto kAnswerTime = 500ms;

/// How long a connection that was made for questions outlasts them. The next wait may need it.
constexpr auto kLinger = 1s;

/// The start of a status, whose rest is the chain.
struct StatusHead {
  uint64_t position;
  Tag tag;
  int64_t frames_sent;
};
static_assert(sizeof(StatusHead) + kMostRanks * sizeof(uint16_t) <= NoticeStream::kLongestBody);

std::optional<Wait> read_status(const std::string& body, int size) {
  if (body.size() < sizeof(StatusHead) + sizeof(uint16_t)) return std::nullopt;
  StatusHead head{};
  std::memcpy(&head, body.data(), sizeof head);
  std::vector<uint16_t> chain((body.size() - sizeof head) / sizeof(uint16_t));
  std::memcpy(chain.data(), body.data() + sizeof head, chain.size() * sizeof(uint16_t));
  if (*std::max_element(chain.begin(), chain.end()) >= size) return std::nullopt;
  return Wait{head.position, head.tag, head.frames_sent, std::move(chain)};
}

std::vector<int> host_by_host(const std::vector<int>& hosts) {
  std::vector<int> order(hosts.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return hosts[a] < hosts[b]; });
  return order;
}

}  // namespace

std::vector<int> control_neighbours(int rank, const std::vector<int>& hosts) {
  constexpr int kChildren = 4;
  const int size = static_cast<int>(hosts.size());
  const std::vector<int> order = host_by_host(hosts);
  const int place = static_cast<int>(std::find(order.begin(), order.end(), rank) - order.begin());
  std::set<int> ranks = {order[(place + 1) % size], order[(place + size - 1) % size],
                         order[std::max(place - 1, 0) / kChildren]};
  for (int child = place * kChildren + 1; child <= (place + 1) * kChildren && child < size;
       ++child) {
    ranks.insert(order[child]);
  }
  ranks.erase(rank);
  return {ranks.begin(), ranks.end()};
}

Control::Control(const Directory& directory, Listener listener, SlotBytes slot_bytes)
    : directory_(directory),
      connector_(directory, directory.size() > 1 ? std::move(listener) : Listener(""),
                 std::move(slot_bytes)),
      host_watch_(directory.network().host_timeout) {
  if (directory.size() > 1) thread_ = std::thread([this] { serve(); });
}

Control::~Control() {
  is_closing_ = true;
  work_.wake();
  if (thread_.joinable()) thread_.join();
  for (Session& session : sessions_) {
    // Closing over unread bytes would reset the connection, and could lose the last notices.
    while (session.stream.hear()) continue;
    session.stream.tell({Kind::kClosed});
  }
}

void Control::watch(int peer) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(peers_[peer].is_watched, true) && peer < directory_.rank()) {
    call(peer, Purpose::kControl);
  }
}

bool Control::is_watching(int peer) const {
  const std::lock_guard lock(mutex_);
  return std::any_of(sessions_.begin(), sessions_.end(), [&](const Session& session) {
    return session.peer == peer && session.is_greeted &&
           session.is_own_call == (peer < directory_.rank());
  });
}

Link* Control::link_to(int peer) {
  const std::lock_guard lock(mutex_);
  Peer& known = peers_[peer];
  if (!known.link && !std::exchange(known.is_link_wanted, true)) call(peer, Purpose::kData);
  return known.link.get();
}

bool Control::has_failed_to_link(int peer) const {
  const std::lock_guard lock(mutex_);
  const auto known = peers_.find(peer);
  return known != peers_.end() && !known->second.link && known->second.has_link_call_failed;
}

std::string Control::why_unreachable(int peer) const {
  const std::lock_guard lock(mutex_);
  const auto known = peers_.find(peer);
  return known == peers_.end() ? "" : known->second.why_unreachable;
}

void Control::fail(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  record_failure(cause);
}

Control::Presence Control::presence(int peer) const {
  const std::lock_guard lock(mutex_);
  const auto known = peers_.find(peer);
  return known == peers_.end() ? Presence::kPresent : known->second.presence;
}

bool Control::begin_wait(int awaited, uint64_t position, const Tag& tag) {
  const std::lock_guard lock(mutex_);
  own_wait_ = {position, tag, 0, {}};
  if (std::exchange(awaited_, awaited) == awaited) return true;
  wait_of_awaited_.reset();
  next_question_ = Clock::now();
  work_.wake();
  return false;
}

void Control::end_wait() {
  const std::lock_guard lock(mutex_);
  awaited_ = kNobody;
  wait_of_awaited_.reset();
}

std::optional<Wait> Control::wait_of_awaited() const {
  const std::lock_guard lock(mutex_);
  return wait_of_awaited_;
}

void Control::serve() {
  const std::string rank = text("rank ", directory_.rank());
  while (!is_closing_) {
    try {
      step();
      continue;
    } catch (const os::SystemError& error) {
      fail(text(rank, " failed: ", error.with_need(descriptors_needed(directory_.size()))));
    } catch (const std::exception& error) {
      fail(text(rank, " failed: ", error.what()));
    }
    // The cause may last, and the thread goes on only to tell callers of it.
    pollfd event = work_.event();
    os::Deadline{Clock::now() + os::kNap}.nap(&event, 1);
    work_.reset();
  }
}

void Control::step() {
  std::vector<pollfd> events;
  std::vector<CallToMake> calls;
  Clock::duration longest = HostWatch::kPause;
  {
    const std::lock_guard lock(mutex_);
    look_for_lost_hosts();
    ask_awaited();
    reach_next_in_ring();
    sessions_.remove_if([](const Session& session) { return session.is_over; });
    for (const Session& session : sessions_) events.push_back(session.stream.event());
    if (awaited_ != kNobody) longest = kQuestionPause;
    calls.swap(calls_to_make_);
  }
  for (const CallToMake& call : calls) connector_.call(call.peer, call.purpose, call.outlasts_cuts);
  if (connector_.is_calling()) longest = calls.empty() ? os::kNap : 0ms;
  const size_t work = events.size();
  events.push_back(work_.event());
  for (const pollfd& event : connector_.events()) events.push_back(event);
  os::Deadline{Clock::time_point::max()}.nap(events.data(), events.size(), longest);
  if (events[work].revents != 0) work_.reset();
  {
    const std::lock_guard lock(mutex_);
    auto event = events.begin();
    for (Session& session : sessions_) {
      if (event++->revents != 0) hear(session);
    }
  }
  // Outside the lock, since it may resolve a name.
  std::vector<Connector::Outcome> outcomes = connector_.advance();
  const std::lock_guard lock(mutex_);
  for (Connector::Outcome& outcome : outcomes) take(std::move(outcome));
}

void Control::call(int peer, Purpose purpose) {
  // A rank is first watched during the join, where a missing route is a mistake in the set-up.
  calls_to_make_.push_back({peer, purpose, purpose == Purpose::kData || !peers_[peer].is_watched});
  work_.wake();
}

void Control::take(Connector::Outcome outcome) {
  Peer& peer = peers_[outcome.peer];
  if (outcome.link) peer.link = std::move(outcome.link);
  if (!outcome.error.empty()) {
    peer.why_unreachable = outcome.error;
    if (outcome.purpose == Purpose::kData) peer.has_link_call_failed = true;
  }
  if (outcome.socket) {
    if (directory_.is_remote(outcome.peer)) host_watch_.probe(outcome.socket);
    sessions_.push_back(
        {outcome.peer, NoticeStream(std::move(outcome.socket)), outcome.is_own_call});
    const NoticeStream& stream = sessions_.back().stream;
    if (outcome.is_own_call) stream.tell({Kind::kHello});
    if (has_failed()) stream.tell({Kind::kFailed, 0, cause_});
    if (dead_peer_ != kNobody) stream.tell({Kind::kDied, dead_peer_});
    if (outcome.peer == awaited_) next_question_ = Clock::now();
  }
  news_.wake();
}

void Control::hear(Session& session) {
  while (const std::optional<Notice> notice = session.stream.hear()) heed(session, *notice);
  if (!session.stream.has_ended()) return;
  if (!std::exchange(session.is_over, true) && session.is_greeted) record_death(session.peer);
}

void Control::heed(Session& session, const Notice& notice) {
  switch (notice.kind) {
    case Kind::kHello:
      session.is_greeted = true;
      return news_.wake();
    case Kind::kClosed:
      peers_[session.peer].presence = Presence::kClosed;
      news_.wake();
      [[fallthrough]];
    case Kind::kHangUp:
      session.is_over = true;
      return;
    case Kind::kFailed:
      return record_failure(notice.body);
    case Kind::kDied:
      if (notice.rank >= 0 && notice.rank < directory_.size()) record_death(notice.rank);
      return;
    case Kind::kAsk:
      return session.stream.tell({Kind::kStatus, 0, status_for(session.peer)});
    case Kind::kStatus:
      session.asked.reset();
      if (session.peer == awaited_) wait_of_awaited_ = read_status(notice.body, directory_.size());
      return;
  }
}

void Control::ask_awaited() {
  if (has_failed()) awaited_ = kNobody;
  const Clock::time_point now = Clock::now();
  Session* to_awaited = nullptr;
  for (Session& session : sessions_) {
    if (session.is_over) continue;
    const Peer& peer = peers_[session.peer];
    const bool is_lasting = peer.is_watched
                                ? session.is_own_call == (session.peer < directory_.rank())
                                : peer.is_next_in_ring && session.is_own_call;
    if (session.peer == awaited_ && (is_lasting || session.is_own_call)) {
      if (to_awaited == nullptr) to_awaited = &session;
    } else if (session.is_own_call && !is_lasting &&
               (awaited_ != kNobody || now > next_question_ + kLinger)) {
      session.stream.tell({Kind::kHangUp});
      session.is_over = true;
    }
  }
  if (awaited_ == kNobody || now < next_question_) return;
  next_question_ = now + kQuestionPause;
  if (to_awaited == nullptr) {
    wait_of_awaited_.reset();
    if (peers_[awaited_].why_unreachable.empty()) call(awaited_, Purpose::kControl);
  } else if (!to_awaited->asked) {
    to_awaited->asked = now;
    to_awaited->stream.tell({Kind::kAsk});
  } else if (now - *to_awaited->asked > kAnswerTime) {
    wait_of_awaited_.reset();
  }
}

void Control::look_for_lost_hosts() {
  const Clock::time_point now = Clock::now();
  const Clock::time_point limit = host_watch_.look(now);
  std::vector<int> silent = connector_.silent_since(limit);
  for (const Session& session : sessions_) {
    if (!session.is_over && directory_.is_remote(session.peer) &&
        now - os::silence_of(session.stream.socket()) < limit) {
      silent.push_back(session.peer);
    }
  }
  for (const int peer : silent) peers_[peer].why_unreachable = "its host does not answer";
  if (silent.empty() || has_failed()) return;
  record_failure(text(directory_.host_name_of(silent.front()), " has not answered rank ",
                      directory_.rank(), " for ", os::in_seconds(directory_.network().host_timeout),
                      ". Check that host and the network, or raise NARROWCAST_HOST_TIMEOUT"));
}

// Ranks that have left can cut both the tree and the ring. But if each that has news tells the next
// one that is still there, all hear it.
void Control::reach_next_in_ring() {
  if (!has_failed() && dead_peer_ == kNobody) return;
  const std::vector<int> order = host_by_host(directory_.hosts());
  const auto own_place = std::find(order.begin(), order.end(), directory_.rank()) - order.begin();
  for (size_t step = 1; step < order.size(); ++step) {
    const int next = order[(own_place + step) % order.size()];
    Peer& peer = peers_[next];
    if (peer.presence != Presence::kPresent || !peer.why_unreachable.empty()) continue;
    // A session gets the news when it starts, and lasts, so that this rank learns if that one
    // leaves.
    if (!std::exchange(peer.is_next_in_ring, true) && !peer.is_watched)
      call(next, Purpose::kControl);
    return;
  }
}

std::string Control::status_for(int peer) {
  if (awaited_ == kNobody) return "";
  const Link* link = peers_[peer].link.get();
  std::string status = os::bytes_of(
      StatusHead{own_wait_.position, own_wait_.tag, link != nullptr ? link->frames_sent.get() : 0});
  status += os::bytes_of(static_cast<uint16_t>(awaited_));
  if (!wait_of_awaited_) return status;
  for (const uint16_t rank : wait_of_awaited_->chain) {
    status += os::bytes_of(rank);
    // Beyond this, a circle would only repeat.
    if (rank == directory_.rank()) break;
  }
  return status;
}

void Control::record_failure(const std::string& cause) {
  if (has_failed()) return;
  cause_ = cause;
  has_failed_.store(true, std::memory_order_release);
  // Every rank passes the cause on, so that nobody mistakes its leaving for the cause.
  for (const Session& session : sessions_) session.stream.tell({Kind::kFailed, 0, cause});
  news_.wake();
  work_.wake();
}

void Control::record_death(int rank) {
  Presence& presence = peers_[rank].presence;
  if (presence != Presence::kPresent) return;
  presence = Presence::kDead;
  news_.wake();
  // One death is enough to tell, or a job that ends without closing would send n^2 notices.
  if (dead_peer_ != kNobody) return;
  dead_peer_ = rank;
  for (const Session& session : sessions_) session.stream.tell({Kind::kDied, rank});
}

}  // namespace narrowcast::net
