#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "transport/control.h"
#include "transport/link.h"

namespace narrowcast::transport {

/// A total that one thread adds to and any thread may read.
class Counter {
 public:
  void add(int64_t amount) { total_.store(get() + amount, std::memory_order_relaxed); }
  int64_t get() const { return total_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> total_{0};
};

/// Asks whether the thread that waits has been told to stop.
struct Interruption {
  int32_t (*is_requested)(void* context) = nullptr;
  void* context = nullptr;

  bool operator()() const { return is_requested != nullptr && is_requested(context) != 0; }
};

/// What all ranks of a mesh agree on.
struct Layout {
  int size = 1;
  /// The most that one frame carries.
  size_t frame_bytes = 0;
  /// Whether any two ranks use TCP.
  bool has_tcp = false;
};

/// One rank's links to all others, and the one place where it waits for them. A wait spins, then
/// yields, then sleeps, and throws NCAST_COLLECTIVE_FAILED when it can no longer succeed.
///
/// One thread at a time may use it, except where a method says otherwise.
class Mesh {
 public:
  struct Peer {
    std::unique_ptr<Link> link;
    /// How it is reached, for messages: "tcp, 10.0.0.2, pid 4711".
    std::string route;
    bool shares_memory = false;
  };

  /// Both vectors have an entry for each rank; this rank's is empty.
  Mesh(int rank, const Layout& layout, std::vector<Peer> peers,
       std::vector<Descriptor> control_sockets, Clock::duration timeout);

  int rank() const { return rank_; }
  int size() const { return layout_.size; }
  const Layout& layout() const { return layout_; }
  Clock::duration timeout() const { return timeout_; }
  const Peer& peer(int rank) const { return peers_[rank]; }
  Link& link(int peer) { return *peers_[peer].link; }
  Control& control() { return control_; }
  int64_t nanoseconds_waited() const { return nanoseconds_waited_.get(); }

  /// Sets what waits ask from now on, and returns what they asked before.
  Interruption exchange_interruption(Interruption next) {
    return std::exchange(interruption_, next);
  }

  /// Returns once `is_ready()` does. It must look at every link that it waits for.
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

 private:
  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

  void wait_slowly(const std::function<bool()>& is_ready);
  bool yield_until(const std::function<bool()>& is_ready, Clock::time_point start);
  void sleep_until(const std::function<bool()>& is_ready, Clock::time_point start);
  bool flush();
  void wake_peers();
  void stop_if_asked(Clock::time_point now);

  std::vector<int> awaited_peers();

  /// Whether nothing more can come from `peer`.
  bool is_lost(int peer);

  std::string name_of(int peer) const;
  [[noreturn]] void fail_all(const std::string& cause);
  [[noreturn]] void fail_for_loss(int peer);
  [[noreturn]] void fail_for_timeout(int awaited);

  int rank_;
  Layout layout_;
  Control control_;
  std::vector<Peer> peers_;
  Clock::duration timeout_;
  Interruption interruption_;
  int spins_ = 0;
  Clock::time_point next_check_;
  Clock::time_point next_yield_;
  Counter nanoseconds_waited_;
};

}  // namespace narrowcast::transport
