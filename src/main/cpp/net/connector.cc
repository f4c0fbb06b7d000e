#include "net/connector.h"

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "net/shm_link.h"
#include "net/tcp_link.h"

namespace narrowcast::net {
namespace {

struct Caller {
  int32_t rank;
  Purpose purpose;
  uint64_t epoch;
};

// The answers to a call for data.
constexpr char kTaken = 'y';
constexpr char kDeclined = 'n';
constexpr char kTurnedAway = 'x';

/// A call that a peer has not answered yet, or has cut off, says nothing of its health.
bool is_worth_repeating(int code) {
  return code == EAGAIN || code == ETIMEDOUT || code == ECONNRESET;
}

bool is_cut(int code) { return code == EHOSTUNREACH || code == ENETUNREACH || code == ENETDOWN; }

bool is_own_shortage(int code) {
  return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOSPC || code == ENOBUFS;
}

/// Returns the answer once it is here. Only a Unix socket brings a segment with it.
std::optional<char> read_answer(Stream& stream, bool has_segment, os::Descriptor& segment) {
  if (has_segment) return os::read_with_file(stream.socket(), segment);
  char answer = 0;
  const std::optional<size_t> got = stream.read_some({&answer, 1});
  if (!got) throw os::SystemError("", stream.is_damaged() ? EBADMSG : ECONNRESET);
  if (*got == 0) return std::nullopt;
  return answer;
}

}  // namespace

void turn_away(Accepted caller, uint64_t epoch, const std::vector<Notice>& notices) {
  using Kind = Notice::Kind;
  const auto who = caller.introduction.as<Caller>();
  if (who.purpose == Purpose::kData) return caller.stream.send({&kTurnedAway, 1});
  NoticeStream stream(std::move(caller.stream));
  if (who.epoch == epoch) {
    for (const Notice& notice : notices) stream.tell(notice);
    return;
  }
  stream.tell({Kind::kCutOff, who.rank});
  stream.tell({Kind::kFailed, kNobody, text("the others have gone on without rank ", who.rank)});
  stream.tell({Kind::kClosed});
}

Connector::Connector(const Directory& directory, Listener listener, SlotBytes slot_bytes)
    : directory_(directory),
      host_watch_(directory.network().host_timeout),
      listener_(std::move(listener)),
      slot_bytes_(std::move(slot_bytes)),
      is_linked_(directory.size()) {}

void Connector::call(int peer, Purpose purpose, bool outlasts_cuts) {
  if (is_calling(peer, purpose) || (purpose == Purpose::kData && is_linked_[peer])) return;
  calls_.push_back({peer, purpose, outlasts_cuts});
}

void Connector::cancel(int peer, Purpose purpose) {
  calls_.remove_if([&](const Call& call) { return call.peer == peer && call.purpose == purpose; });
}

std::vector<int> Connector::silent_since(os::Clock::time_point time) const {
  std::vector<int> peers;
  for (const Call& call : calls_) {
    if (call.heard < time && directory_.is_remote(call.peer)) peers.push_back(call.peer);
  }
  return peers;
}

bool Connector::is_unanswered_since(int peer, os::Clock::time_point time) const {
  return std::any_of(calls_.begin(), calls_.end(), [&](const Call& call) {
    return call.peer == peer && call.purpose == Purpose::kControl && call.first_tried < time &&
           !call.socket();
  });
}

bool Connector::is_calling(int peer, Purpose purpose) const {
  return std::any_of(calls_.begin(), calls_.end(), [&](const Call& call) {
    return call.peer == peer && call.purpose == purpose;
  });
}

std::vector<os::Event> Connector::events() const {
  std::vector<os::Event> events = listener_.events();
  for (const Call& call : calls_) {
    if (call.stream) events.push_back(call.stream.event());
    if (call.dialer) events.push_back(call.dialer->event());
  }
  return events;
}

std::vector<Connector::Outcome> Connector::advance() {
  for (Accepted& caller : listener_.admit()) take(std::move(caller));
  for (auto call = calls_.begin(); call != calls_.end();) {
    call = advance(*call) ? calls_.erase(call) : std::next(call);
  }
  return std::exchange(outcomes_, {});
}

bool Connector::advance(Call& call) {
  if (call.purpose == Purpose::kData && is_linked_[call.peer] && !call.stream && !call.dialer) {
    return true;
  }
  const os::Clock::time_point now = os::Clock::now();
  call.first_tried = std::min(call.first_tried, now);
  if (call.socket() && directory_.is_remote(call.peer)) {
    call.heard = std::max(call.heard, now - os::silence_of(call.socket()));
  }
  Outcome failure{call.peer, call.purpose, true, nullptr, {}, Fault::kOther};
  try {
    return try_to_advance(call);
  } catch (const os::SystemError& error) {
    if (is_own_shortage(error.code())) throw;
    if (is_worth_repeating(error.code()) || (call.outlasts_cuts && is_cut(error.code()))) {
      call.repeat_soon();
      return false;
    }
    if (error.code() == ECONNREFUSED) failure.fault = Fault::kRefused;
    if (error.code() == EBADMSG) failure.fault = Fault::kDamaged;
    failure.error = error.what();
  } catch (const Error& error) {
    failure.error = error.what();
  }
  outcomes_.push_back(std::move(failure));
  return true;
}

bool Connector::try_to_advance(Call& call) {
  if (!call.stream) {
    if (os::Clock::now() < call.start) return false;
    if (!call.dialer) {
      const Caller self{directory_.rank(), call.purpose, directory_.network().epoch};
      call.dialer = directory_.dialer_to(
          call.peer,
          [this, self, is_remote = directory_.is_remote(call.peer)](const os::Descriptor& socket) {
            if (is_remote) host_watch_.probe(socket);
            return Introduction::of(self);
          });
    }
    call.stream = call.dialer->advance();
    if (!call.stream) return false;
    call.protection = call.dialer->protection();
    call.dialer.reset();
  }
  if (call.purpose == Purpose::kControl) {
    outcomes_.push_back({call.peer, call.purpose, true, nullptr, std::move(call.stream)});
    return true;
  }
  os::Descriptor segment;
  const std::optional<char> answer =
      read_answer(call.stream, directory_.shares_memory(directory_.rank(), call.peer), segment);
  if (answer == kTaken && !is_linked_[call.peer]) {
    outcomes_.push_back(link(call.peer, std::move(call.stream), call.protection, segment, true));
  }
  if (answer == kTurnedAway) {
    outcomes_.push_back({call.peer, call.purpose, true, nullptr, {}, Fault::kTurnedAway});
  }
  if (answer == kDeclined && !is_linked_[call.peer]) {
    // The peer's own call should be the link. If it leaves first, the next call finds that out.
    call.repeat_soon();
    return false;
  }
  return answer.has_value();
}

void Connector::take(Accepted caller) {
  const auto [peer, purpose, epoch] = caller.introduction.as<Caller>();
  const uint64_t own_epoch = directory_.network().epoch;
  if (epoch != own_epoch) return turn_away(std::move(caller), own_epoch, {});
  if (!directory_.has_rank(peer) || peer == directory_.rank()) return;
  if (purpose != Purpose::kData) {
    outcomes_.push_back({peer, Purpose::kControl, false, nullptr, std::move(caller.stream)});
    return;
  }
  // Of two calls that cross, the higher rank's wins.
  if (is_linked_[peer] || (is_calling(peer, purpose) && directory_.rank() > peer)) {
    return caller.stream.send({&kDeclined, 1});
  }
  os::Descriptor segment;
  if (directory_.shares_memory(directory_.rank(), peer)) {
    segment = create_link_segment(slot_bytes_(peer));
    if (!os::write_with_file(caller.stream.socket(), kTaken, segment,
                             directory_.process_of(peer))) {
      return;
    }
  } else {
    caller.stream.send({&kTaken, 1});
  }
  outcomes_.push_back(link(peer, std::move(caller.stream), caller.protection, segment, false));
}

Connector::Outcome Connector::link(int peer, Stream stream, Protection protection,
                                   const os::Descriptor& segment, bool is_own_call) {
  NARROWCAST_LOG(kInfo, kTransport, directory_.rank())
      << "linked to " << directory_.name_of(peer) << ", " << name_of(protection);
  Outcome outcome{peer, Purpose::kData, is_own_call};
  outcome.link =
      directory_.shares_memory(directory_.rank(), peer)
          ? open_shm_link(stream.release_socket(), segment, slot_bytes_(peer), !is_own_call)
          : open_tcp_link(std::move(stream));
  is_linked_[peer] = true;
  return outcome;
}

}  // namespace narrowcast::net
