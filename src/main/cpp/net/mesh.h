#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "net/control.h"

namespace narrowcast::net {

/// Asks whether the thread that waits has been told to stop.
struct Interruption {
  int32_t (*is_requested)(void* context) = nullptr;
  void* context = nullptr;

  bool operator()() const { return is_requested != nullptr && is_requested(context) != 0; }
};

/// Thrown where a peer turns out to be in another call than this rank.
struct Disagreement : std::exception {
  Disagreement(const Tag& call, int peer, const Tag& peer_call)
      : call(call), peer(peer), peer_call(peer_call) {}

  Tag call;
  int peer;
  Tag peer_call;
};

/// One rank's links to the others, each made on first use, and the one place where it waits for
/// them. A wait spins, then yields, then sleeps, and throws when it can no longer succeed.
///
/// One thread at a time may use it, except where a method says otherwise.
class Mesh {
 public:
  Mesh(Directory directory, Listener listener, SlotBytes slot_bytes, os::Clock::duration timeout);

  /// Every rank calls it first. Returns once this one is connected to its `control_neighbours`.
  void connect(const os::Deadline& deadline) {
    watch(control_neighbours(rank(), directory_.hosts()), deadline);
  }

  /// Instead of `connect`, where any rank may have died. It returns at once.
  void connect_unconfirmed();

  /// Returns once `Control` watches these peers, each of which must ask the same. It also returns
  /// once any rank has died, which the next wait reports.
  void watch(const std::vector<int>& peers, const os::Deadline& deadline);

  int rank() const { return directory_.rank(); }
  int size() const { return directory_.size(); }
  const Directory& directory() const { return directory_; }
  os::Clock::duration timeout() const { return timeout_; }
  Control& control() { return control_; }
  int64_t nanoseconds_waited() const { return nanoseconds_waited_.get(); }

  /// What a call brings to its waits.
  struct Context {
    Interruption interruption;
    /// As `Wait` has it.
    uint64_t position = 0;
    /// A collective's. Sends and receives go by the tag of each.
    const Tag* tag = nullptr;
  };

  /// Sets it from now on, and returns the one before.
  Context exchange_context(const Context& next) { return std::exchange(context_, next); }

  /// Returns null while the link is being made.
  Link* link(int peer) { return links_[peer] != nullptr ? links_[peer] : adopt_link(peer); }

  /// Notes that the call with this tag has looked at a peer's link in vain, and returns false.
  bool stall(int peer, const Tag& tag) {
    if (is_noting_stalls_) stalls_.push_back({peer, &tag});
    return false;
  }

  /// Returns once `is_ready()` does. It must `stall` on every link that it waits for.
  template <class Ready>
  void wait_until(const Ready& is_ready) {
    for (int spin = 0; !is_ready(); ++spin) {
      if (spin >= spins_) return wait_slowly(std::cref(is_ready));
      relax();
    }
  }

  /// Call this between the steps of long work. It wakes peers, and throws if the work should stop.
  void checkpoint();

  /// Call this at the end of a call: no thread moves data between calls.
  void finish();

  /// Throws if any rank has failed or died. Any thread may call it.
  void check_health();

  /// Does that for as long as the news of a death may take to come.
  void await_bad_news();

 private:
  struct Stall {
    int peer;
    /// Null for a link that has yet to push out what was sent.
    const Tag* tag;

    bool operator==(const Stall& other) const { return peer == other.peer && tag == other.tag; }
  };

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

  Link* adopt_link(int peer);
  void wait_slowly(const std::function<bool()>& is_ready);
  bool yield_until(const std::function<bool()>& is_ready, os::Clock::time_point start);
  void sleep_until(const std::function<bool()>& is_ready, os::Clock::time_point start);

  /// Returns `is_ready()`, and leaves in `stalls_` what it waits for, the most pressing last.
  bool look(const std::function<bool()>& is_ready);
  bool flush();
  void stop_if_asked(os::Clock::time_point now);

  /// Whether nothing more can come from `peer`.
  bool is_lost(int peer);
  void compare(const Tag& mine, int peer, const Wait& theirs);

  [[noreturn]] void fail_all(const std::string& cause, int leaver = kNobody);
  [[noreturn]] void fail_for_damage(int peer);
  [[noreturn]] void fail_for_death(int peer);
  [[noreturn]] void fail_for_loss(int peer);
  [[noreturn]] void fail_for_timeout(int awaited, const std::optional<Wait>& theirs);

  Directory directory_;
  Control control_;
  os::Clock::duration timeout_;
  Context context_;
  /// By rank.
  std::vector<Link*> links_;
  std::vector<int> linked_peers_;
  std::vector<Stall> stalls_;
  bool is_noting_stalls_ = false;
  bool has_tcp_ = false;
  int spins_ = 0;
  os::Clock::time_point next_check_;
  os::Clock::time_point next_yield_;
  Counter nanoseconds_waited_;
};

}  // namespace narrowcast::net
