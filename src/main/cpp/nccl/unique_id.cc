#include "nccl/unique_id.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "narrowcast.h"
#include "nccl/errors.h"
#include "nccl/real.h"

namespace narrowcast::nccl {
namespace {

constexpr std::string_view kMark = "ncast:";

struct Listener {
  ncclUniqueId id;
  ncast_rendezvous* rendezvous;
  /// A child of fork inherits this record, but not the thread that listens.
  pid_t process;
};

std::mutex listeners_mutex;

std::vector<Listener>& listeners() {
  static auto* const all = new std::vector<Listener>;
  return *all;
}

/// Reads NCCL_SOCKET_IFNAME's form: prefixes between commas, after ^ to exclude them or = for whole
/// names.
bool is_selected(std::string_view interface, std::string_view filter) {
  const auto take = [&](char sign) {
    const bool has_sign = !filter.empty() && filter.front() == sign;
    if (has_sign) filter.remove_prefix(1);
    return has_sign;
  };
  const bool excludes = take('^');
  const bool is_whole = take('=');
  while (!filter.empty()) {
    const std::string_view name = filter.substr(0, filter.find(','));
    if (name == (is_whole ? interface : interface.substr(0, name.size()))) return !excludes;
    filter.remove_prefix(name.size());
    take(',');
  }
  return excludes;
}

std::optional<std::string> address_of_interface(std::string_view filter) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    fail(NCAST_INTERNAL_ERROR, "cannot list the network interfaces: ", std::strerror(errno));
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const bool is_usable = each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET &&
                           (each->ifa_flags & IFF_RUNNING) != 0;
    if (!is_usable || !is_selected(each->ifa_name, filter)) continue;
    std::array<char, INET_ADDRSTRLEN> host{};
    const in_addr& address = reinterpret_cast<const sockaddr_in*>(each->ifa_addr)->sin_addr;
    return inet_ntop(AF_INET, &address, host.data(), host.size());
  }
  return std::nullopt;
}

std::optional<std::string> host_to_bind() {
  if (auto host = environment_text("NARROWCAST_BIND")) return host;
  if (!real::is_named()) return std::nullopt;
  if (const auto filter = environment_text("NCCL_SOCKET_IFNAME")) {
    if (auto host = address_of_interface(*filter)) return host;
    fail(NCAST_INVALID_ARGUMENT, "NCCL_SOCKET_IFNAME is \"", *filter, "\", but no such interface ",
         "is up with an IPv4 address; correct it, or set NARROWCAST_BIND to this host's address");
  }
  if (auto host = address_of_interface("ib")) return host;
  return address_of_interface("^lo,docker,virbr");
}

}  // namespace

ncclUniqueId create_unique_id() {
  const auto bind = host_to_bind();
  const auto advertised = environment_text("NARROWCAST_ADVERTISE");
  ncast_rendezvous_options options{};
  options.size = sizeof options;
  options.bind_host = bind ? bind->c_str() : nullptr;
  options.advertised_host = advertised ? advertised->c_str() : nullptr;
  ncast_rendezvous* rendezvous = nullptr;
  check(ncast_rendezvous_open(&options, &rendezvous));

  const std::string words = text(kMark, ncast_rendezvous_text(rendezvous));
  ncclUniqueId id{};
  if (words.size() >= sizeof id) {
    ncast_rendezvous_close(rendezvous);
    fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_ADVERTISE is too long for the ", sizeof id,
         " bytes of a unique id; give a numeric address");
  }
  words.copy(id.internal, words.size());
  const std::lock_guard lock(listeners_mutex);
  listeners().push_back({id, rendezvous, getpid()});
  return id;
}

std::string rendezvous_of(const ncclUniqueId& id) {
  const std::string_view words(id.internal, strnlen(id.internal, sizeof id));
  if (words.substr(0, kMark.size()) != kMark) {
    fail(NCAST_INVALID_ARGUMENT, "the unique id is not from this library's ncclGetUniqueId; ",
         "every rank must preload the shim, the one that makes the id too");
  }
  return std::string(words.substr(kMark.size()));
}

void stop_listening(const ncclUniqueId& id) noexcept {
  const std::lock_guard lock(listeners_mutex);
  std::vector<Listener>& all = listeners();
  const auto found = std::find_if(all.begin(), all.end(), [&](const Listener& listener) {
    return listener.process == getpid() && std::memcmp(&listener.id, &id, sizeof id) == 0;
  });
  if (found == all.end()) return;
  ncast_rendezvous_close(found->rendezvous);
  all.erase(found);
}

}  // namespace narrowcast::nccl
