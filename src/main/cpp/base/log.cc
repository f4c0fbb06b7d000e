#include "base/log.h"

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <optional>

#include "base/environment.h"
#include "base/error.h"
#include "base/system.h"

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

void complain(const std::string& message) {
  os::write_whole(os::kStandardError, "narrowcast: " + message + '\n');
}

int open_destination() {
  auto path = environment_text("NARROWCAST_LOG_FILE");
  if (!path) return os::kStandardError;
  if (const size_t at = path->find("%p"); at != std::string::npos) {
    path->replace(at, 2, std::to_string(os::process_id()));
  }
  std::string reason;
  if (const int file = os::open_to_append(*path, reason); file >= 0) return file;
  complain(text("cannot open NARROWCAST_LOG_FILE ", *path, ": ", reason));
  return os::kStandardError;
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
    complain(error.what());
    return {};
  }
}

Line::Line(Level level, Subsystem subsystem, int rank) {
  using std::chrono::microseconds;
  const int64_t now =
      std::chrono::floor<microseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::tm utc = os::utc_of(now / microseconds::period::den);
  stream_ << std::put_time(&utc, "%FT%T.") << std::setfill('0') << std::setw(6)
          << now % microseconds::period::den << std::setfill(' ') << "Z narrowcast["
          << os::process_id() << "] " << kLevelNames[static_cast<size_t>(level)] << ' '
          << kSubsystemNames[static_cast<size_t>(subsystem)];
  if (rank >= 0) stream_ << " rank " << rank;
  stream_ << ": ";
}

Line::~Line() {
  static const int destination = open_destination();
  std::string line = stream_.str();
  std::replace(line.begin(), line.end(), '\n', ' ');
  line += '\n';
  os::write_whole(destination, line);
}

}  // namespace narrowcast::log
