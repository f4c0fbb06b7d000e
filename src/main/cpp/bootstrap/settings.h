#pragma once

#include <optional>
#include <string>

#include "narrowcast/collective.h"
#include "net/directory.h"

namespace narrowcast::bootstrap {

/// Where the ranks of a world meet.
struct Meeting {
  /// Nothing for a meeting at `socket_name`, on this host.
  std::optional<os::Endpoint> endpoint;
  /// Empty, too, in a world of one that needs no meeting.
  std::string socket_name;
  std::string token;
  /// Whether rank 0 does the listening, so that the others may be early.
  bool is_held_by_rank_zero = false;
  /// Whether to wait for the host's name to resolve. A pod's does only once the pod is running.
  bool may_resolve_late = false;
  /// Tells apart the worlds that meet at one rendezvous.
  uint64_t world = 0;
};

/// All that a rank needs to join.
struct Settings {
  int rank = 0;
  int size = 1;
  Meeting meeting;
  os::Clock::duration timeout{};
  os::Clock::duration host_timeout = net::kUsualHostTimeout;
  net::Transport transport = net::Transport::kAuto;
  net::Encryption encryption = net::Encryption::kAuto;
  // Each of these is empty where the choice is ours.
  std::string algorithm;
  std::string bind_host;
  std::string advertised_host;
  std::string host_id;
};

/// Reads NARROWCAST_ENCRYPT. Throws NCAST_INVALID_ARGUMENT.
net::Encryption resolve_encryption();

/// Checks the options, and completes them from the environment. Throws NCAST_INVALID_ARGUMENT.
Settings resolve_settings(const ncast_comm_options& options);

}  // namespace narrowcast::bootstrap
