#include "base/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <iomanip>
#include <optional>

#include "base/environment.h"
#include "base/error.h"

namespace narrowcast::log {
namespace {

constexpr std::array<const char*, 5> kLevelNames = {"off", "error", "warn", "info", "debug"};
constexpr std::array<const char*, std::tuple_size_v<Levels>> kSubsystemNames = {
    "join", "transport", "collective", "cuda", "nccl"};

template <size_t kCount>
size_t index_of(const std::string& word, const std::array<const char*, kCount>& names) {
  std::string choices;
  for (size_t i = 0; i < kCount; ++i) {
    if (word == names[i]) return i;
    choices += text(i == 0 ? "" : ", ", names[i]);
  }
  fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_LOG has \"", word, "\" where it needs one of ", choices);
}

int open_destination() {
  auto path = environment_text("NARROWCAST_LOG_FILE");
  if (!path) return STDERR_FILENO;
  if (const size_t at = path->find("%p"); at != std::string::npos) {
    path->replace(at, 2, std::to_string(getpid()));
  }
  const int file = open(path->c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file >= 0) return file;
  dprintf(STDERR_FILENO, "narrowcast: cannot open NARROWCAST_LOG_FILE %s: %s\n", path->c_str(),
          std::strerror(errno));
  return STDERR_FILENO;
}

}  // namespace

Levels parse_levels(const std::string& setting) {
  std::array<std::optional<Level>, std::tuple_size_v<Levels>> named;
  Level others = Level::kOff;
  std::string words = setting;
  words.erase(std::remove(words.begin(), words.end(), ' '), words.end());
  std::istringstream list(words);
  for (std::string item; std::getline(list, item, ',');) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) {
      others = static_cast<Level>(index_of(item, kLevelNames));
    } else {
      named[index_of(item.substr(0, equals), kSubsystemNames)] =
          static_cast<Level>(index_of(item.substr(equals + 1), kLevelNames));
    }
  }
  Levels levels{};
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = named[i].value_or(others);
  return levels;
}

Levels levels_from_environment() {
  try {
    return parse_levels(environment_choice("NARROWCAST_LOG").value_or(""));
  } catch (const Error& error) {
    // A mistyped log setting is no reason to fail the job.
    dprintf(STDERR_FILENO, "narrowcast: %s\n", error.what());
    return {};
  }
}

Line::Line(Level level, Subsystem subsystem, int rank) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm utc{};
  gmtime_r(&now.tv_sec, &utc);
  stream_ << std::put_time(&utc, "%FT%T.") << std::setfill('0') << std::setw(6)
          << now.tv_nsec / 1000 << std::setfill(' ') << "Z narrowcast[" << getpid() << "] "
          << kLevelNames[static_cast<size_t>(level)] << ' '
          << kSubsystemNames[static_cast<size_t>(subsystem)];
  if (rank >= 0) stream_ << " rank " << rank;
  stream_ << ": ";
}

Line::~Line() {
  static const int destination = open_destination();
  std::string line = stream_.str();
  std::replace(line.begin(), line.end(), '\n', ' ');
  line += '\n';
  [[maybe_unused]] const ssize_t written = write(destination, line.data(), line.size());
}

}  // namespace narrowcast::log
