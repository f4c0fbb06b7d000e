#pragma once

#include <algorithm>
#include <utility>

#include "os/other_hosts.h"

namespace narrowcast::net {

/// Decides when another host has been silent for too long. The signs of life come from that host's
/// kernel, so a rank that is slow or stopped does not count as lost.
class HostWatch {
 public:
  /// The longest time between two looks of a thread that runs.
  static constexpr std::chrono::milliseconds kPause{250};

  /// The rest of the timeout is for the next look, and for the news to spread.
  explicit HostWatch(os::Clock::duration timeout)
      : longest_silence_(timeout - 2 * kPause),
        probe_interval_(std::max(std::chrono::floor<std::chrono::seconds>(timeout / 15),
                                 std::chrono::seconds(1))) {}

  /// Makes a connection to another host show signs of life while it is idle.
  void probe(const os::Descriptor& socket) const { os::keep_probing(socket, probe_interval_); }

  /// A look costs a system call for each connection, so a busy thread skips most.
  bool is_due(os::Clock::time_point now) const { return now - last_look_ > kPause / 5; }

  /// Returns the time since which a host must have answered.
  os::Clock::time_point look(os::Clock::time_point now) {
    // This machine may have been suspended with the others, so they get a chance to answer first.
    if (now - std::exchange(last_look_, now) > 4 * kPause) {
      excused_until_ = now + 2 * probe_interval_;
    }
    return now < excused_until_ ? os::Clock::time_point::min() : now - longest_silence_;
  }

  /// Whether a connection may have been cut together with one that has just been silent for too
  /// long. Their last probes can be an interval apart.
  bool is_nearly_lost(const os::Descriptor& socket) const {
    return os::silence_of(socket) > longest_silence_ - probe_interval_ - kPause;
  }

 private:
  os::Clock::duration longest_silence_;
  std::chrono::seconds probe_interval_;
  os::Clock::time_point last_look_ = os::Clock::now();
  os::Clock::time_point excused_until_;
};

}  // namespace narrowcast::net
