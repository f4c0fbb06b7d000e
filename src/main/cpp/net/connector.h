#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "net/directory.h"
#include "net/host_watch.h"
#include "net/link.h"
#include "net/notices.h"

namespace narrowcast::net {

enum class Purpose : int32_t { kData, kControl };

/// The size of the slots in the memory shared with a peer. Both ends must give the same.
using SlotBytes = std::function<size_t(int peer)>;

/// Answers a caller where the communicator of this epoch has closed. One that calls for control
/// hears the notices, or that it is cut off if it is of another epoch.
void turn_away(Accepted caller, uint64_t epoch, const std::vector<Notice>& notices);

/// Makes one rank's connections, whichever side calls, and never waits. Two ranks get one link for
/// data even if they call each other at once. It is for one thread.
class Connector {
 public:
  enum class Fault : uint8_t {
    kNone,
    /// Nothing listens there.
    kRefused,
    /// The peer is alive, and has left this communicator.
    kTurnedAway,
    kDamaged,
    kOther,
  };

  /// How a call ended: with a link, with a stream for control, or with a fault.
  struct Outcome {
    int peer;
    Purpose purpose;
    bool is_own_call;
    std::unique_ptr<Link> link = nullptr;
    Stream stream = {};
    Fault fault = Fault::kNone;
    std::string error = {};
  };

  Connector(const Directory& directory, Listener listener, SlotBytes slot_bytes);

  /// Starts a call, unless it is under way or would give a second link. One that `outlasts_cuts` is
  /// repeated while there is no route to the peer.
  void call(int peer, Purpose purpose, bool outlasts_cuts = true);

  void cancel(int peer, Purpose purpose);

  /// It takes no more calls after this.
  Listener release_listener() { return std::move(listener_); }

  /// The peers whose hosts have left a call unanswered since before this time.
  std::vector<int> silent_since(os::Clock::time_point time) const;

  /// Whether a call for control was first tried before this time, and is not connected.
  bool is_unanswered_since(int peer, os::Clock::time_point time) const;

  /// Throws if this process has run out of descriptors or memory.
  std::vector<Outcome> advance();

  /// What to wait for before advancing again; while it `is_calling`, for no longer than a nap.
  std::vector<os::Event> events() const;
  bool is_calling() const { return !calls_.empty(); }

 private:
  struct Call {
    int peer;
    Purpose purpose;
    bool outlasts_cuts;
    std::optional<Dialer> dialer = std::nullopt;
    /// Set after the handshake, while a call for data waits to be taken or declined.
    Stream stream = {};
    Protection protection = Protection::kNone;
    os::Clock::time_point start = os::Clock::now();
    /// When the peer's host last gave a sign of life.
    os::Clock::time_point heard = start;
    os::Clock::time_point first_tried = os::Clock::time_point::max();

    const os::Descriptor& socket() const { return dialer ? dialer->socket() : stream.socket(); }

    void repeat_soon() {
      dialer.reset();
      stream = {};
      start = os::Clock::now() + os::kNap;
    }
  };

  bool is_calling(int peer, Purpose purpose) const;

  /// Returns whether the call is over.
  bool advance(Call& call);
  bool try_to_advance(Call& call);
  void take(Accepted caller);
  Outcome link(int peer, Stream stream, Protection protection, const os::Descriptor& segment,
               bool is_own_call);

  const Directory& directory_;
  HostWatch host_watch_;
  Listener listener_;
  SlotBytes slot_bytes_;
  std::list<Call> calls_;
  std::vector<bool> is_linked_;
  /// Kept here, so that none is lost when another throws.
  std::vector<Outcome> outcomes_;
};

}  // namespace narrowcast::net
