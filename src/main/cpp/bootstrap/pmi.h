#pragma once

#include <string>

namespace narrowcast::bootstrap {

struct PmiPlace {
  int rank;
  int size;
};

/// Asks MPICH's process manager, which listens at `port` (a host:port), about the process that it
/// calls `id`. A process asks once, and remembers. Throws NCAST_INVALID_ARGUMENT.
PmiPlace ask_process_manager(const std::string& port, int id);

}  // namespace narrowcast::bootstrap
