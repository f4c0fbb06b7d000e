#include "bootstrap/settings.h"

#include <algorithm>
#include <locale>

#include "base/environment.h"
#include "bootstrap/launch.h"
#include "os/other_hosts.h"

namespace narrowcast::bootstrap {
namespace {

using net::Transport;

Meeting parse_meeting(const std::string& rendezvous) {
  const size_t at = rendezvous.rfind('@');
  if (at == std::string::npos) {
    fail(NCAST_INVALID_ARGUMENT, "a rendezvous is TOKEN@HOST:PORT, and this one has no @");
  }
  return {os::Endpoint::parse(rendezvous.substr(at + 1)), "", rendezvous.substr(0, at)};
}

double seconds_in(const char* variable, std::chrono::seconds usual) {
  const std::string setting = environment_text(variable).value_or(text(usual.count()));
  std::istringstream number(setting);
  number.imbue(std::locale::classic());
  double seconds = 0;
  if (!(number >> seconds) || !number.eof() || seconds <= 0) {
    fail(NCAST_INVALID_ARGUMENT, variable, " is \"", setting,
         "\", but must be a positive number of seconds");
  }
  return seconds;
}

os::Clock::duration as_timeout(double seconds) {
  if (!(seconds > 0)) fail(NCAST_INVALID_ARGUMENT, "the timeout is ", seconds, " s: not positive");
  using Seconds = std::chrono::duration<double>;
  return std::chrono::ceil<os::Clock::duration>(
      std::min<Seconds>(Seconds(seconds), os::kLongestTimeout));
}

os::Clock::duration resolve_host_timeout() {
  const double seconds = seconds_in("NARROWCAST_HOST_TIMEOUT", net::kUsualHostTimeout);
  if (seconds < 3) {
    fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_HOST_TIMEOUT is ", seconds,
         " s, but must be at least 3, since a host is asked only once a second");
  }
  return as_timeout(seconds);
}

Transport resolve_transport(int32_t given) {
  if (given < NCAST_TRANSPORT_AUTO || given > NCAST_TRANSPORT_NCCL) {
    fail(NCAST_INVALID_ARGUMENT, "there is no transport ", given);
  }
  if (given != NCAST_TRANSPORT_AUTO) return static_cast<Transport>(given);
  const std::string name = environment_choice("NARROWCAST_TRANSPORT").value_or("auto");
  if (name == "auto") return Transport::kAuto;
  if (name == "shm") return Transport::kSharedMemory;
  if (name == "tcp") return Transport::kTcp;
  if (name == "nccl") return Transport::kNccl;
  fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_TRANSPORT is \"", name,
       "\", not auto, shm, tcp or nccl");
}

}  // namespace

net::Encryption resolve_encryption() {
  const std::string name = environment_choice("NARROWCAST_ENCRYPT").value_or("auto");
  if (name == "auto") return net::Encryption::kAuto;
  if (name == "on" || name == "1" || name == "true") {
    if (os::reaches_other_hosts()) return net::Encryption::kOn;
    fail(NCAST_UNSUPPORTED, "NARROWCAST_ENCRYPT is \"", name,
         "\", but encryption needs Linux. On Windows and macOS, no rank's data leaves the machine");
  }
  if (name == "off" || name == "0" || name == "false") return net::Encryption::kOff;
  fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_ENCRYPT is \"", name, "\", not auto, on or off");
}

Settings resolve_settings(const ncast_comm_options& options) {
  Settings settings;
  if (options.rendezvous != nullptr) {
    settings.rank = options.rank;
    settings.size = options.rank_count;
    settings.meeting = parse_meeting(options.rendezvous);
    settings.meeting.world = options.world;
    settings.meeting.is_held_by_rank_zero = options.rank_zero_listens != 0;
  } else {
    follow_launcher(settings);
  }
  if (settings.size < 1 || settings.size > net::kMostRanks) {
    fail(NCAST_INVALID_ARGUMENT, "the world size is ", settings.size, ", but must be from 1 to ",
         net::kMostRanks);
  }
  if (settings.rank < 0 || settings.rank >= settings.size) {
    fail(NCAST_INVALID_ARGUMENT, "the rank is ", settings.rank, ", but a world of ", settings.size,
         " has ranks 0 to ", settings.size - 1);
  }
  settings.timeout = as_timeout(options.timeout_seconds != 0
                                    ? options.timeout_seconds
                                    : seconds_in("NARROWCAST_TIMEOUT", std::chrono::minutes(10)));
  settings.host_timeout = resolve_host_timeout();
  settings.transport = resolve_transport(options.transport);
  settings.encryption = resolve_encryption();
  const auto choose = [](const char* given, const std::optional<std::string>& variable) {
    return given != nullptr ? given : variable.value_or("");
  };
  settings.algorithm = choose(options.algorithm, environment_choice("NARROWCAST_ALGORITHM"));
  settings.bind_host = choose(options.bind_host, environment_text("NARROWCAST_BIND"));
  settings.advertised_host =
      choose(options.advertised_host, environment_text("NARROWCAST_ADVERTISE"));
  settings.host_id = choose(options.host_id, environment_text("NARROWCAST_HOST_ID"));
  return settings;
}

}  // namespace narrowcast::bootstrap
