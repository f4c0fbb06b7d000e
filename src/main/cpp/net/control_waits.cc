// How `Control` asks the rank that this one has long been waiting for, and answers such questions.

#include <algorithm>

#include "net/control.h"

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

/// The start of a status. Its rest is the chain, which is empty unless the rank waits.
struct StatusHead {
  uint64_t position;
  Tag tag;
  int64_t frames_sent;
  int64_t bytes_written;
};

}  // namespace

bool Control::begin_wait(int awaited, uint64_t position, const Tag& tag) {
  const std::lock_guard lock(mutex_);
  own_wait_ = {position, tag, 0, {}};
  if (std::exchange(awaited_, awaited) == awaited) return true;
  forget_status();
  next_question_ = Clock::now();
  work_.wake();
  return false;
}

void Control::end_wait() {
  const std::lock_guard lock(mutex_);
  awaited_ = kNobody;
  forget_status();
}

std::optional<Wait> Control::wait_of_awaited() const {
  const std::lock_guard lock(mutex_);
  return wait_of_awaited_;
}

int64_t Control::bytes_written_by_awaited() const {
  const std::lock_guard lock(mutex_);
  return bytes_written_by_awaited_;
}

void Control::ask_awaited() {
  if (has_failed()) awaited_ = kNobody;
  const Clock::time_point now = Clock::now();
  Session* to_awaited = nullptr;
  for (Session& session : sessions_) {
    if (session.is_over) continue;
    const Peer& peer = peers_[session.peer];
    const bool is_lasting =
        (peer.is_watched && session.is_own_call == (session.peer < directory_.rank())) ||
        (session.is_own_call && (peer.is_kept || peer.doubt != Doubt::kNone));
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
    forget_status();
    const Peer& peer = peers_[awaited_];
    if (peer.presence == Presence::kPresent && peer.reach == Reach::kNoError) {
      call(awaited_, Purpose::kControl);
    }
  } else if (!to_awaited->asked) {
    to_awaited->asked = now;
    to_awaited->stream.tell({Kind::kAsk});
  } else if (now - *to_awaited->asked > kAnswerTime) {
    forget_status();
  }
}

std::string Control::status_for(int peer) const {
  StatusHead head{own_wait_.position, own_wait_.tag, 0, 0};
  if (const Link* link = known(peer).link.get()) {
    head.frames_sent = link->frames_sent.get();
    head.bytes_written = link->bytes_written.get();
  }
  std::string status = os::bytes_of(head);
  if (awaited_ == kNobody) return status;
  status += os::bytes_of(static_cast<uint16_t>(awaited_));
  if (!wait_of_awaited_) return status;
  for (const uint16_t rank : wait_of_awaited_->chain) {
    status += os::bytes_of(rank);
    // Beyond this, a circle would only repeat.
    if (rank == directory_.rank()) break;
  }
  return status;
}

void Control::heed_status(const std::string& status) {
  forget_status();
  StatusHead head{};
  if (status.size() < sizeof head) return;
  std::memcpy(&head, status.data(), sizeof head);
  bytes_written_by_awaited_ = head.bytes_written;
  std::vector<uint16_t> chain((status.size() - sizeof head) / sizeof(uint16_t));
  if (chain.empty() || chain.size() > kMostRanks) return;
  std::memcpy(chain.data(), status.data() + sizeof head, chain.size() * sizeof(uint16_t));
  if (!directory_.has_rank(*std::max_element(chain.begin(), chain.end()))) return;
  wait_of_awaited_ = Wait{head.position, head.tag, head.frames_sent, std::move(chain)};
}

void Control::forget_status() {
  wait_of_awaited_.reset();
  bytes_written_by_awaited_ = 0;
}

}  // namespace narrowcast::net
