#include "os/ancestors.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/error.h"

namespace narrowcast::os {
namespace {

/// The strings of one of a process's files, which end in zero bytes. None if it cannot be read.
std::vector<std::string> read_strings(int pid, const char* file) {
  std::ifstream in(text("/proc/", pid, '/', file));
  std::vector<std::string> strings;
  for (std::string string; std::getline(in, string, '\0');) strings.push_back(string);
  return strings;
}

/// Fills in the name and the start time, and returns the parent's pid, or 0.
int read_status(Ancestor& process) {
  const std::vector<std::string> file = read_strings(process.pid, "stat");
  if (file.empty()) return 0;
  // "pid (name) state parent ...", where the name may hold spaces and parentheses.
  const std::string& line = file.front();
  const size_t name_begin = line.find('(') + 1;
  const size_t name_end = line.rfind(')');
  process.name = line.substr(name_begin, name_end - name_begin);
  std::istringstream fields(line.substr(name_end + 1));
  char state = 0;
  int parent = 0;
  fields >> state >> parent;
  constexpr int kParentField = 4;
  constexpr int kStartTimeField = 22;
  for (int field = kParentField; field < kStartTimeField; ++field) fields >> process.start_time;
  return parent;
}

}  // namespace

std::vector<Ancestor> read_ancestors(const std::vector<std::string>& wanted) {
  std::vector<Ancestor> ancestors;
  for (int pid = getppid(); pid != 0;) {
    Ancestor& process = ancestors.emplace_back();
    process.pid = pid;
    for (const std::string& entry : read_strings(pid, "environ")) {
      const size_t equals = entry.find('=');
      const std::string name = entry.substr(0, equals);
      if (std::find(wanted.begin(), wanted.end(), name) != wanted.end()) {
        process.variables.emplace(name, entry.substr(equals + 1));
      }
    }
    const int parent = read_status(process);
    if (process.variables.empty()) break;
    process.arguments = read_strings(pid, "cmdline");
    pid = parent;
  }
  return ancestors;
}

}  // namespace narrowcast::os
