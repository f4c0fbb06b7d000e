#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "transport/socket.h"

namespace narrowcast::transport {

/// What ranks know of each other's health. Each pair has a socket for it that carries no data, so
/// news gets through when the links are full, and a process that dies shows as the socket's end.
///
/// Any thread may call any method.
class Control {
 public:
  enum class Presence : uint8_t { kPresent, kClosed, kDead };

  static constexpr int kNobody = -1;

  /// Takes a socket for each rank, and an empty one for this rank.
  explicit Control(std::vector<Descriptor> sockets);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;

  /// Tells the peers that this rank leaves on purpose.
  ~Control();

  /// Fails every rank. The first cause stands, so word it to be true on all of them.
  void fail(const std::string& cause);

  bool has_failed() const { return has_failed_.load(std::memory_order_acquire); }

  /// Requires `has_failed()`.
  const std::string& cause() const { return cause_; }

  /// Takes in what the peers have said, without waiting. Returns whether there was anything.
  bool listen();

  Presence presence(int peer) const;

  /// Returns a peer that left without closing, or `kNobody`.
  int dead_peer() const;

  /// Tells the peers whom this rank has long been waiting for, or `kNobody` once that is over.
  void announce_wait(int awaited);

  /// Whom `peer` last announced.
  int awaited_by(int peer) const;

  /// Ends a peer's sleep.
  void wake(int peer);

  /// Ends this rank's sleep.
  const Alarm& alarm() const { return alarm_; }

  /// Ready when there is something to `listen` to.
  pollfd event() const { return {poller_.get(), POLLIN, 0}; }

 private:
  enum class Kind : uint16_t { kWake, kWaiting, kFailed, kClosed };

  /// Followed by `text_bytes` of text.
  struct Notice {
    Kind kind;
    uint16_t text_bytes;
    int32_t rank;
  };

  struct Peer {
    Descriptor socket;
    std::string unread;
    Presence presence = Presence::kPresent;
    int awaited = kNobody;
  };

  // These require the lock.
  static void tell(const Peer& peer, Kind kind, int rank = kNobody, const std::string& words = "");
  void hear(Peer& peer);
  void record_failure(const std::string& cause);

  mutable std::mutex mutex_;
  std::vector<Peer> peers_;
  Descriptor poller_;
  Alarm alarm_;
  std::string cause_;
  std::atomic<bool> has_failed_{false};
};

}  // namespace narrowcast::transport
