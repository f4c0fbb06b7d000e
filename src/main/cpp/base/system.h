#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>

/// What `base` and `format` need of the operating system. `os` defines it, in each `system.cc`.
namespace narrowcast::os {

inline constexpr int kStandardError = 2;

int process_id();

/// An environment variable, in UTF-8 where the system knows its encoding.
std::optional<std::string> read_variable(const char* name);

/// Of the significand of the `long double` that the system's own compiler and NumPy have.
int long_double_digits();

std::tm utc_of(std::time_t time);

/// Opens or creates a file that several processes may append to. Returns -1 if it cannot, and says
/// why in `reason`.
int open_to_append(const std::string& path, std::string& reason);

/// Writes with one system call, and ignores a failure.
void write_whole(int file, std::string_view bytes);

}  // namespace narrowcast::os
