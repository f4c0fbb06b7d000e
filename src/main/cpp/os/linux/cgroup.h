#pragma once

#include <cstdint>
#include <optional>
#include <string>

/// The limits of this process's control group, under version 1 or 2. The limit of each ancestor
/// binds too, so these return the tightest that the process can see, or nothing if there is none.
///
/// `root` goes before every path, for tests.
namespace narrowcast::os::cgroup {

std::optional<int64_t> memory_bytes(const std::string& root = "");

/// The quota of CPU time, in cores, rounded up.
std::optional<int64_t> cores(const std::string& root = "");

}  // namespace narrowcast::os::cgroup
