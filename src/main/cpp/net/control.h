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
#include "net/failure.h"
#include "net/host_watch.h"
#include "net/signpost.h"
#include "os/finish_hook.h"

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
/// either end first needs them, notices lost ranks and hosts, passes on failures, says what the
/// rank waits for, and carries the letters of a shrink. It has sockets of its own, so its notices
/// get through when the links are full.
///
/// Any thread may call any method.
class Control {
 public:
  /// Once a rank is not present, its presence never changes.
  enum class Presence : uint8_t { kPresent, kClosed, kExited, kDead, kCutOff };

  /// How the calls to a peer have gone.
  enum class Reach : uint8_t { kNoError, kRefused, kFailed };

  struct Letter {
    int sender;
    std::string body;
  };

  static constexpr int kNobody = net::kNobody;

  /// `directory` must outlive it.
  Control(const Directory& directory, Listener listener, SlotBytes slot_bytes);

  /// Tells the peers that this rank leaves on purpose.
  ~Control();

  /// Wakes on all that the methods below might now answer differently.
  const os::Waker& news() const { return news_; }

  // Connections, in control.cc.

  /// Connects for good to a peer that asks the same, so that its `presence` is known at once.
  /// Where there is no route to the peer it gives up, as that is a mistake in the set-up.
  void watch(int peer);
  bool is_watching(int peer) const;

  /// Stays connected to a peer for as long as it is present and can be reached.
  void keep(int peer);

  /// Returns the link to a peer, which lasts as long as this does, or null while it is being made.
  Link* link_to(int peer);

  /// Whether that link will never be.
  bool has_failed_to_link(int peer) const;

  Reach reach(int peer) const;

  /// Why a call to the peer failed; empty if none has.
  std::string why_unreachable(int peer) const;

  // Failures and lost ranks, in control_losses.cc.

  /// Fails every rank. The first cause stands, so word it to be true on all of them. `leaver` is
  /// a rank that has left while it was needed.
  void fail(const std::string& cause, int leaver = kNobody);

  bool has_failed() const { return has_failed_.load(std::memory_order_acquire); }

  /// Requires `has_failed()`.
  const std::string& cause() const { return cause_; }

  /// An error with this message, which names the ranks known to be dead, cut off, or the leaver.
  Failure failure(const std::string& message) const;

  /// A rank that is not watched may have closed or exited, and still count as present.
  Presence presence(int peer) const;

  /// Returns the first rank known to have died, or `kNobody`.
  int dead_peer() const { return dead_peer_; }

  // Long waits, in control_waits.cc.

  /// Says that this rank has long been waiting for a peer, and starts to ask that one the same.
  /// Returns whether it was asking that one already.
  bool begin_wait(int awaited, uint64_t position, const Tag& tag);
  void end_wait();

  /// What the awaited peer has lately said that it waits for.
  std::optional<Wait> wait_of_awaited() const;

  /// What it has lately said that its link to this rank has written; else 0.
  int64_t bytes_written_by_awaited() const;

  // Shrinks, in control_letters.cc. Each has a number, which its ranks know.

  /// Sends a letter, again if the connection breaks, unless a later one replaces it.
  void post(int peer, int32_t shrink, std::string body);

  /// Returns the letters that have come since the last time. One may come twice.
  std::vector<Letter> take_letters(int32_t shrink);

  /// Tells every peer that is or will be connected how this rank has left the shrink.
  void conclude(int32_t shrink, std::string body);
  std::optional<std::string> conclusion_of(int peer, int32_t shrink) const;

  /// If this is still held when the communicator closes, it answers calls from then on.
  std::shared_ptr<Signpost> signpost();

 private:
  struct Session {
    int peer;
    NoticeStream stream;
    bool is_own_call;
    bool is_greeted = is_own_call;
    bool is_over = false;
    /// Whether it was made to find out if the peer is alive.
    bool settles_doubt = false;
    bool is_told_of_silence = false;
    /// When it was asked what has yet to be answered.
    std::optional<os::Clock::time_point> asked = std::nullopt;
  };

  /// How a session has ended unannounced, while a new call finds out if the peer is alive.
  enum class Doubt : uint8_t { kNone, kReset, kClosedInOrder };

  struct Peer {
    std::unique_ptr<Link> link;
    Presence presence = Presence::kPresent;
    Reach reach = Reach::kNoError;
    std::string why_unreachable;
    bool is_link_wanted = false;
    bool has_link_call_failed = false;
    bool is_being_called = false;
    bool is_watched = false;
    bool is_kept = false;
    Doubt doubt = Doubt::kNone;
    std::optional<Notice> letter;
    /// The session that has been told the letter.
    const Session* carrier = nullptr;
    std::map<int32_t, std::string> conclusions;
  };

  struct CallToMake {
    int peer;
    Purpose purpose;
    bool outlasts_cuts;
  };

  void serve();
  void step();
  void announce_exit();

  // These require the lock.
  const Peer& known(int peer) const;
  void call(int peer, Purpose purpose, bool outlasts_cuts = true);
  /// Returns whether there were any.
  bool start_calls();
  void start_keeping(int peer);
  void keep_in_touch();
  void take(Connector::Outcome outcome);
  void take_error(const Connector::Outcome& outcome);
  void hear(Session& session);
  void heed(Session& session, const Notice& notice);

  /// Tells every session, and those that start later.
  void spread(Notice notice);

  void heed_loss(int teller, int rank, Presence presence);
  void heed_end(const Session& session);
  void settle_doubts(os::Clock::time_point looked);
  void look_for_silence();
  void warn_silent_sessions();
  void reach_next_in_ring();
  void record_failure(const std::string& cause, int leaver = kNobody);
  void record_loss(int rank, Presence presence);
  void record_cut(int peer, const std::string& cause);
  void record_damage(int peer);
  void record_survival(int peer);

  void ask_awaited();
  std::string status_for(int peer) const;
  void heed_status(const std::string& status);
  void forget_status();

  void hand_letter_to(Session& session);

  const Directory& directory_;
  /// Only the thread uses it.
  Connector connector_;
  os::Waker work_;
  os::Waker news_;

  mutable std::mutex mutex_;
  std::map<int, Peer> peers_;
  std::list<Session> sessions_;
  std::vector<CallToMake> calls_to_make_;
  std::vector<Notice> spread_;

  HostWatch host_watch_;
  std::string cause_;
  int leaver_ = kNobody;
  /// The other ranks in the ring's order, last first, less those known to have left it.
  std::optional<std::vector<int>> rest_of_ring_;
  std::atomic<bool> has_failed_{false};
  std::atomic<int> dead_peer_{kNobody};

  int awaited_ = kNobody;
  Wait own_wait_;
  std::optional<Wait> wait_of_awaited_;
  int64_t bytes_written_by_awaited_ = 0;
  os::Clock::time_point next_question_;

  std::map<int32_t, std::vector<Letter>> letters_;
  std::weak_ptr<Signpost> signpost_;

  std::atomic<bool> is_closing_{false};
  std::optional<os::FinishHook> finish_hook_;
  std::thread thread_;
};

}  // namespace narrowcast::net
