#pragma once

#include <map>
#include <string>
#include <vector>

namespace narrowcast::os {

/// A process above this one, as far as the system shows it.
struct Ancestor {
  int pid = 0;
  /// With the pid, this tells the process from all others since the boot.
  std::string start_time;
  /// The program's name, which Linux cuts to 15 characters.
  std::string name;
  std::vector<std::string> arguments;
  /// Those of the wanted variables that it was started with. Another user's process shows none.
  std::map<std::string, std::string> variables;
};

/// Returns the parent, its parent and so on, up to the first that has none of the `wanted`
/// variables. The list is shorter where processes are hidden, as they are outside a container.
/// Windows and macOS give only the parent's pid.
std::vector<Ancestor> read_ancestors(const std::vector<std::string>& wanted);

}  // namespace narrowcast::os
