#pragma once

#include <array>
#include <cstdint>
#include <sstream>
#include <string>

/// Writes one line, and evaluates nothing when the line is not wanted:
///
///     NARROWCAST_LOG(kInfo, kTransport, rank) << "reaches rank " << peer << " by TCP";
///
/// Pass a negative rank for an event that has none.
#define NARROWCAST_LOG(level, subsystem, rank)                                               \
  for (bool wanted = ::narrowcast::log::is_enabled(::narrowcast::log::Level::level,          \
                                                   ::narrowcast::log::Subsystem::subsystem); \
       wanted; wanted = false)                                                               \
  ::narrowcast::log::Line(::narrowcast::log::Level::level,                                   \
                          ::narrowcast::log::Subsystem::subsystem, rank)                     \
      .stream()

/// The logger of all native code. It is silent unless NARROWCAST_LOG is set, and writes to stderr
/// or to NARROWCAST_LOG_FILE, in which %p stands for the process id.
namespace narrowcast::log {

enum class Level : uint8_t { kOff, kError, kWarn, kInfo, kDebug };
enum class Subsystem : uint8_t { kJoin, kTransport, kCollective, kCuda, kNccl };

/// The most detailed level that each subsystem writes.
using Levels = std::array<Level, static_cast<size_t>(Subsystem::kNccl) + 1>;

/// Reads a list such as "warn,transport=debug", in which a bare level is for every subsystem that
/// is not named. Throws NCAST_INVALID_ARGUMENT with the choices.
Levels parse_levels(const std::string& setting);

Levels levels_from_environment();

inline bool is_enabled(Level level, Subsystem subsystem) {
  static const Levels levels = levels_from_environment();
  return level <= levels[static_cast<size_t>(subsystem)];
}

/// Collects one event and writes it whole, so that the lines of several ranks never mix.
class Line {
 public:
  Line(Level level, Subsystem subsystem, int rank);
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line();

  std::ostream& stream() { return stream_; }

 private:
  std::ostringstream stream_;
};

}  // namespace narrowcast::log
