#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "os/ancestors.h"

/// Which launcher started this process, and what it says.
///
/// Launchers nest in any order, and each passes on the variables of those outside it. So the
/// environment alone cannot tell which is the innermost, but the process's ancestors can: a
/// launcher's variables are in the processes below it, and not in the launcher itself.
namespace narrowcast::bootstrap {

/// What the innermost launcher says. Outside any launcher, it is a world of one.
struct Launch {
  enum class Hosts : uint8_t { kOne, kSeveral, kUnknown };

  std::string launcher;
  int rank = 0;
  int size = 1;
  Hosts hosts = Hosts::kOne;
  /// The same for the ranks on one host, and different for jobs that run at the same time.
  std::string job;
  /// Whether NARROWCAST_RANK gave the rank.
  bool is_own = false;
  /// Whether MASTER_ADDR, if it is set, is the host of this job's rank 0.
  bool has_master = false;
  /// Why this is a world of one although the process looks like one of several. Usually empty.
  std::string notice;
};

/// The ancestors that `innermost_launch` needs. None is read outside any launcher.
std::vector<os::Ancestor> launched_ancestors();

/// Throws NCAST_INVALID_ARGUMENT if the variables are malformed, or tell of several ranks without
/// saying which of how many this one is.
Launch innermost_launch(const std::vector<os::Ancestor>& ancestors);

}  // namespace narrowcast::bootstrap
