#include "os/linux/cgroup.h"

#include <fstream>
#include <sstream>
#include <vector>

namespace narrowcast::os::cgroup {
namespace {

bool lists(const std::string& commas, const std::string& item) {
  return (',' + commas + ',').find(',' + item + ',') != std::string::npos;
}

/// mountinfo writes a space, a tab, a newline or a backslash in a path as \ and three octal digits.
std::string unescape(std::string path) {
  for (size_t at = path.find('\\'); at != std::string::npos; at = path.find('\\', at + 1)) {
    path.replace(at, 4, 1, static_cast<char>(std::stoi(path.substr(at + 1, 3), nullptr, 8)));
  }
  return path;
}

/// A group's path in its hierarchy, in which the top is "" so that paths can be joined.
std::string without_last_slash(const std::string& path) { return path == "/" ? "" : path; }

struct Group {
  bool is_version_1;
  std::string path;
};

/// Lines are "ID:CONTROLLERS:PATH". Version 2's names none, and has those that version 1 lacks.
std::optional<Group> own_group(const std::string& root, const std::string& controller) {
  std::optional<Group> unified;
  std::ifstream lines(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    if (lists(controllers, controller)) return Group{true, without_last_slash(path)};
    if (controllers.empty()) unified = Group{false, without_last_slash(path)};
  }
  return unified;
}

/// The folders of the process's group and of its ancestors. A mount may show only a subtree, as in
/// a container. Lines are "ID PARENT DEVICE SUBTREE FOLDER ... - TYPE SOURCE OPTIONS".
std::vector<std::string> folders_of(const std::string& root, const std::string& controller) {
  const std::optional<Group> group = own_group(root, controller);
  if (!group) return {};
  std::vector<std::string> folders;
  std::ifstream lines(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string subtree;
    std::string folder;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> subtree >> folder;
    while (fields && skipped != "-") fields >> skipped;
    fields >> type >> skipped >> options;
    if (group->is_version_1 ? type != "cgroup" || !lists(options, controller) : type != "cgroup2") {
      continue;
    }
    subtree = without_last_slash(unescape(subtree));
    if ((group->path + '/').rfind(subtree + '/', 0) != 0) continue;
    const std::string top = root + unescape(folder);
    for (std::string below = group->path.substr(subtree.size()); !below.empty();
         below.erase(below.rfind('/'))) {
      folders.push_back(top + below);
    }
    folders.push_back(top);
  }
  return folders;
}

template <class LimitIn>
std::optional<int64_t> tightest(const std::string& root, const std::string& controller,
                                const LimitIn& limit_in) {
  std::optional<int64_t> least;
  for (const std::string& folder : folders_of(root, controller)) {
    // No limit is written "max" or -1, and reads as 0 or less, as a missing file does.
    const int64_t limit = limit_in(folder);
    if (limit > 0 && limit <= least.value_or(limit)) least = limit;
  }
  return least;
}

}  // namespace

std::optional<int64_t> memory_bytes(const std::string& root) {
  return tightest(root, "memory", [](const std::string& folder) {
    int64_t bytes = 0;
    std::ifstream(folder + "/memory.max") >> bytes;
    std::ifstream(folder + "/memory.limit_in_bytes") >> bytes;
    return bytes;
  });
}

std::optional<int64_t> cores(const std::string& root) {
  return tightest(root, "cpu", [](const std::string& folder) {
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream(folder + "/cpu.max") >> quota >> period;
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
    return period > 0 ? (quota + period - 1) / period : 0;
  });
}

}  // namespace narrowcast::os::cgroup
