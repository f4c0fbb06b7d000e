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
};

// The answers to a call for data.
constexpr char kTaken = 'y';
constexpr char kDeclined = 'n';

/// A call that a peer has not answered yet, or has cut off, says nothing of its health.
bool is_worth_repeating(int code) {
  return code == EAGAIN || code == ETIMEDOUT || code == ECONNRESET;
}

bool is_cut(int code) { return code == EHOSTUNREACH || code == ENETUNREACH || code == ENETDOWN; }

bool is_own_shortage(int code) {
  return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOSPC || code == ENOBUFS;
}

}  // namespace

Connector::Connector(const Directory& directory, Listener listener, SlotBytes slot_bytes)
    : directory_(directory),
      listener_(std::move(listener)),
      slot_bytes_(std::move(slot_bytes)),
      is_linked_(directory.size()) {}

void Connector::call(int peer, Purpose purpose, bool outlasts_cuts) {
  if (is_calling(peer, purpose) || (purpose == Purpose::kData && is_linked_[peer])) return;
  calls_.push_back({peer, purpose, outlasts_cuts});
}

std::vector<int> Connector::silent_since(os::Clock::time_point time) const {
  std::vector<int> peers;
  for (const Call& call : calls_) {
    if (call.heard < time && directory_.is_remote(call.peer)) peers.push_back(call.peer);
  }
  return peers;
}

bool Connector::is_calling(int peer, Purpose purpose) const {
  return std::any_of(calls_.begin(), calls_.end(), [&](const Call& call) {
    return call.peer == peer && call.purpose == purpose;
  });
}

std::vector<pollfd> Connector::events() const {
  std::vector<pollfd> events = listener_.events();
  for (const Call& call : calls_) {
    if (call.socket) events.push_back({call.socket.get(), POLLIN, 0});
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
  if (call.purpose == Purpose::kData && is_linked_[call.peer] && !call.socket && !call.dialer) {
    return true;
  }
  if (call.socket || (call.dialer && call.dialer->is_connected())) call.heard = os::Clock::now();
  std::string why;
  try {
    return try_to_advance(call);
  } catch (const os::SystemError& error) {
    if (is_own_shortage(error.code())) throw;
    if (is_worth_repeating(error.code()) || (call.outlasts_cuts && is_cut(error.code()))) {
      call.repeat_soon();
      return false;
    }
    why = error.what();
  } catch (const Error& error) {
    why = error.what();
  }
  outcomes_.push_back({call.peer, call.purpose, true, nullptr, {}, why});
  return true;
}

bool Connector::try_to_advance(Call& call) {
  if (!call.socket) {
    if (os::Clock::now() < call.start) return false;
    if (!call.dialer) {
      call.dialer = directory_.dialer_to(call.peer,
                                         Introduction::of(Caller{directory_.rank(), call.purpose}));
    }
    call.socket = call.dialer->advance();
    if (!call.socket) return false;
    call.dialer.reset();
  }
  if (call.purpose == Purpose::kControl) {
    outcomes_.push_back({call.peer, call.purpose, true, nullptr, std::move(call.socket)});
    return true;
  }
  os::Descriptor segment;
  const std::optional<char> answer = os::read_with_file(call.socket, segment);
  if (answer == kTaken && !is_linked_[call.peer]) {
    outcomes_.push_back(link(call.peer, std::move(call.socket), segment, true));
  }
  if (answer == kDeclined && !is_linked_[call.peer]) {
    // The peer's own call should be the link. If it leaves first, the next call finds that out.
    call.repeat_soon();
    return false;
  }
  return answer.has_value();
}

void Connector::take(Accepted caller) {
  const auto [peer, purpose] = caller.introduction.as<Caller>();
  if (peer < 0 || peer >= directory_.size() || peer == directory_.rank()) return;
  if (purpose != Purpose::kData) {
    outcomes_.push_back({peer, Purpose::kControl, false, nullptr, std::move(caller.socket)});
    return;
  }
  // Of two calls that cross, the higher rank's wins.
  if (is_linked_[peer] || (is_calling(peer, purpose) && directory_.rank() > peer)) {
    os::write_with_file(caller.socket, kDeclined, {});
    return;
  }
  os::Descriptor segment;
  if (directory_.shares_memory(directory_.rank(), peer)) {
    segment = create_link_segment(slot_bytes_(peer));
  }
  if (os::write_with_file(caller.socket, kTaken, segment)) {
    outcomes_.push_back(link(peer, std::move(caller.socket), segment, false));
  }
}

Connector::Outcome Connector::link(int peer, os::Descriptor socket, const os::Descriptor& segment,
                                   bool is_own_call) {
  NARROWCAST_LOG(kInfo, kTransport, directory_.rank()) << "linked to " << directory_.name_of(peer);
  Outcome outcome{peer, Purpose::kData, is_own_call};
  outcome.link = directory_.shares_memory(directory_.rank(), peer)
                     ? open_shm_link(std::move(socket), segment, slot_bytes_(peer), !is_own_call)
                     : open_tcp_link(std::move(socket));
  is_linked_[peer] = true;
  return outcome;
}

}  // namespace narrowcast::net
