#include "base/system.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <limits>
#include <system_error>

namespace narrowcast::os {

int process_id() { return getpid(); }

std::optional<std::string> read_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

int long_double_digits() { return std::numeric_limits<long double>::digits; }

std::tm utc_of(std::time_t time) {
  std::tm utc{};
  gmtime_r(&time, &utc);
  return utc;
}

int open_to_append(const std::string& path, std::string& reason) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) reason = std::generic_category().message(errno);
  return file;
}

void write_whole(int file, std::string_view bytes) {
  [[maybe_unused]] const ssize_t written = write(file, bytes.data(), bytes.size());
}

}  // namespace narrowcast::os
