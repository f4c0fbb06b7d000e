#include "transport/control.h"

#include <sys/epoll.h>

#include <cerrno>
#include <cstring>

namespace narrowcast::transport {

Control::Control(std::vector<Descriptor> sockets)
    : peers_(sockets.size()), poller_(epoll_create1(EPOLL_CLOEXEC), "opening an epoll") {
  for (size_t rank = 0; rank < sockets.size(); ++rank) {
    if (!sockets[rank]) continue;
    epoll_event event{};
    event.events = EPOLLIN;
    event.data.u64 = rank;
    if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, sockets[rank].get(), &event) != 0) {
      throw SystemError("watching a peer", errno);
    }
    peers_[rank].socket = std::move(sockets[rank]);
  }
}

Control::~Control() {
  // Closing over unread bytes would reset the connection, and could lose the last notices.
  listen();
  for (const Peer& peer : peers_) tell(peer, Kind::kClosed);
}

void Control::fail(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  record_failure(cause);
}

bool Control::listen() {
  const std::lock_guard lock(mutex_);
  std::array<epoll_event, 64> events;
  bool has_heard = false;
  int count = 0;
  do {
    count = epoll_wait(poller_.get(), events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i) hear(peers_[events[i].data.u64]);
    has_heard = has_heard || count > 0;
  } while (count == static_cast<int>(events.size()));
  return has_heard;
}

Control::Presence Control::presence(int peer) const {
  const std::lock_guard lock(mutex_);
  return peers_[peer].presence;
}

int Control::dead_peer() const {
  const std::lock_guard lock(mutex_);
  for (size_t rank = 0; rank < peers_.size(); ++rank) {
    if (peers_[rank].presence == Presence::kDead) return static_cast<int>(rank);
  }
  return kNobody;
}

void Control::announce_wait(int awaited) {
  const std::lock_guard lock(mutex_);
  for (const Peer& peer : peers_) tell(peer, Kind::kWaiting, awaited);
}

int Control::awaited_by(int peer) const {
  const std::lock_guard lock(mutex_);
  return peers_[peer].awaited;
}

void Control::wake(int peer) {
  const std::lock_guard lock(mutex_);
  tell(peers_[peer], Kind::kWake);
}

void Control::tell(const Peer& peer, Kind kind, int rank, const std::string& words) {
  if (!peer.socket) return;
  constexpr size_t kLongestText = 2000;
  const std::string kept = words.substr(0, kLongestText);
  const std::string message =
      bytes_of(Notice{kind, static_cast<uint16_t>(kept.size()), rank}) + kept;
  // Notices are too few to fill a socket, and a peer that is gone needs none.
  send(peer.socket.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

void Control::hear(Peer& peer) {
  std::array<char, 4096> bytes;
  ssize_t got = 0;
  while ((got = recv(peer.socket.get(), bytes.data(), bytes.size(), 0)) > 0) {
    peer.unread.append(bytes.data(), static_cast<size_t>(got));
  }
  const bool has_ended = got == 0 || !would_block();

  Notice notice{};
  while (peer.unread.size() >= sizeof notice) {
    std::memcpy(&notice, peer.unread.data(), sizeof notice);
    if (peer.unread.size() < sizeof notice + notice.text_bytes) break;
    if (notice.kind == Kind::kFailed) {
      record_failure(peer.unread.substr(sizeof notice, notice.text_bytes));
    } else if (notice.kind == Kind::kClosed) {
      peer.presence = Presence::kClosed;
    } else if (notice.kind == Kind::kWaiting) {
      peer.awaited = static_cast<size_t>(notice.rank) < peers_.size() ? notice.rank : kNobody;
    }
    peer.unread.erase(0, sizeof notice + notice.text_bytes);
  }

  if (has_ended) {
    if (peer.presence == Presence::kPresent) peer.presence = Presence::kDead;
    epoll_ctl(poller_.get(), EPOLL_CTL_DEL, peer.socket.get(), nullptr);
    peer.socket = {};
  }
}

void Control::record_failure(const std::string& cause) {
  if (has_failed()) return;
  cause_ = cause;
  has_failed_.store(true, std::memory_order_release);
  // Every rank passes the cause on, so that nobody mistakes its leaving for the cause.
  for (const Peer& peer : peers_) tell(peer, Kind::kFailed, kNobody, cause);
  alarm_.ring();
}

}  // namespace narrowcast::transport
