#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "net/connector.h"
#include "net/host_watch.h"
#include "net/notices.h"

namespace narrowcast::net {

/// The ranks that `rank` stays connected to, to hear of failures: its neighbours in a tree, which
/// carries news in few steps, and in a ring, which carries it around a rank or a host that has
/// stopped. Both go through the ranks host by host.
std::vector<int> control_neighbours(int rank, const std::vector<int>& hosts);

/// A rank's long wait, as it tells those who wait for it.
struct Wait {
  /// How far it has come: 2k - 1 in its k-th collective, and 2k after it.
  uint64_t position = 0;
  Tag tag{};
  /// How many frames it has sent to the rank that is told.
  int64_t frames_sent = 0;
  /// Whom it waits for, whom that rank waits for, and so on as far as it knows.
  std::vector<uint16_t> chain;
};

/// What a rank does whether or not it is in a call, on a thread of its own: it makes links when
/// either end first needs them, notices lost hosts, passes on failures and deaths, and says what
/// the rank waits for. News has sockets of its own, so it gets through when the links are full.
///
/// Any thread may call any method.
class Control {
 public:
  enum class Presence : uint8_t { kPresent, kClosed, kDead };

  static constexpr int kNobody = -1;

  /// `directory` must outlive it.
  Control(const Directory& directory, Listener listener, SlotBytes slot_bytes);

  /// Tells the peers that this rank leaves on purpose.
  ~Control();

  /// Connects for good to a peer that asks the same, so that its `presence` is known at once.
  void watch(int peer);
  bool is_watching(int peer) const;

  /// Returns the link to a peer, which lasts as long as this does, or null while it is being made.
  Link* link_to(int peer);

  /// Whether that link will never be.
  bool has_failed_to_link(int peer) const;

  /// Why a call to the peer failed; empty if none has.
  std::string why_unreachable(int peer) const;

  /// Fails every rank. The first cause stands, so word it to be true on all of them.
  void fail(const std::string& cause);

  bool has_failed() const { return has_failed_.load(std::memory_order_acquire); }

  /// Requires `has_failed()`.
  const std::string& cause() const { return cause_; }

  /// A rank that is not watched may have left and still count as present.
  Presence presence(int peer) const;

  /// Returns the first rank known to have left without closing, or `kNobody`.
  int dead_peer() const { return dead_peer_; }

  /// Says that this rank has long been waiting for a peer, and starts to ask that one the same.
  /// Returns whether it was asking that one already.
  bool begin_wait(int awaited, uint64_t position, const Tag& tag);
  void end_wait();

  /// What the awaited peer has lately said that it waits for.
  std::optional<Wait> wait_of_awaited() const;

  /// Wakes on all that the methods above might now answer differently.
  const os::Waker& news() const { return news_; }

 private:
  struct Session {
    int peer;
    NoticeStream stream;
    bool is_own_call;
    bool is_greeted = is_own_call;
    bool is_over = false;
    /// When it was asked what has yet to be answered.
    std::optional<os::Clock::time_point> asked = std::nullopt;
  };

  struct Peer {
    std::unique_ptr<Link> link;
    std::string why_unreachable;
    Presence presence = Presence::kPresent;
    bool is_link_wanted = false;
    bool has_link_call_failed = false;
    bool is_watched = false;
    bool is_next_in_ring = false;
  };

  struct CallToMake {
    int peer;
    Purpose purpose;
    bool outlasts_cuts;
  };

  void serve();
  void step();

  // These require the lock.
  void call(int peer, Purpose purpose);
  void take(Connector::Outcome outcome);
  void hear(Session& session);
  void heed(Session& session, const Notice& notice);
  void ask_awaited();
  void reach_next_in_ring();
  void look_for_lost_hosts();
  std::string status_for(int peer);
  void record_failure(const std::string& cause);
  void record_death(int rank);

  const Directory& directory_;
  /// Only the thread uses it.
  Connector connector_;
  os::Waker work_;
  os::Waker news_;

  mutable std::mutex mutex_;
  std::map<int, Peer> peers_;
  std::list<Session> sessions_;
  std::vector<CallToMake> calls_to_make_;
  HostWatch host_watch_;
  int awaited_ = kNobody;
  Wait own_wait_;
  std::optional<Wait> wait_of_awaited_;
  os::Clock::time_point next_question_;
  std::string cause_;
  std::atomic<bool> has_failed_{false};
  std::atomic<int> dead_peer_{kNobody};
  std::atomic<bool> is_closing_{false};
  std::thread thread_;
};

}  // namespace narrowcast::net
