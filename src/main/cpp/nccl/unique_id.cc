#include "nccl/unique_id.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "narrowcast.h"
#include "nccl/errors.h"
#include "nccl/interfaces.h"

namespace narrowcast::nccl {
namespace {

/// Before a rendezvous's text, and before an address at which rank 0 is to listen.
constexpr std::string_view kListeningMark = "ncast:";
constexpr std::string_view kAddressMark = "ncast@";

struct Layout {
  std::array<char, sizeof(ncclUniqueId) - sizeof(uint64_t)> words;
  uint64_t world;
};

ncclUniqueId pack(const std::string& words, uint64_t world, const char* variable) {
  Layout layout{{}, world};
  if (words.size() >= layout.words.size()) {
    fail(NCAST_INVALID_ARGUMENT, variable, " is too long for the ", sizeof layout,
         " bytes of a unique id; give a numeric address");
  }
  words.copy(layout.words.data(), words.size());
  ncclUniqueId id;
  std::memcpy(&id, &layout, sizeof id);
  return id;
}

Layout unpack(const ncclUniqueId& id) {
  Layout layout;
  std::memcpy(&layout, &id, sizeof layout);
  return layout;
}

struct Listener {
  /// A child of fork inherits this record, but not the thread that listens.
  pid_t process;
  std::optional<std::string> bind;
  std::optional<std::string> advertised;
  ncast_rendezvous* rendezvous;
  std::set<uint64_t> unused_worlds;
};

std::mutex listeners_mutex;

std::vector<Listener>& listeners() {
  static auto* const all = new std::vector<Listener>;
  return *all;
}

std::vector<Listener>::iterator find_or_open_listener() {
  const auto bind = host_to_bind();
  const auto advertised = environment_text("NARROWCAST_ADVERTISE");
  std::vector<Listener>& all = listeners();
  const auto found = std::find_if(all.begin(), all.end(), [&](const Listener& other) {
    return other.process == getpid() && other.bind == bind && other.advertised == advertised;
  });
  if (found != all.end()) return found;
  ncast_rendezvous_options options{};
  options.size = sizeof options;
  options.bind_host = bind ? bind->c_str() : nullptr;
  options.advertised_host = advertised ? advertised->c_str() : nullptr;
  ncast_rendezvous* rendezvous = nullptr;
  check(ncast_rendezvous_open(&options, &rendezvous));
  return all.insert(all.end(), {getpid(), bind, advertised, rendezvous, {}});
}

void close_if_unneeded(std::vector<Listener>::iterator listener) {
  if (!listener->unused_worlds.empty()) return;
  ncast_rendezvous_close(listener->rendezvous);
  listeners().erase(listener);
}

}  // namespace

ncclUniqueId create_unique_id() {
  std::random_device random;
  const uint64_t world = std::uniform_int_distribution<uint64_t>()(random);
  const std::lock_guard lock(listeners_mutex);
  const auto listener = find_or_open_listener();
  try {
    const ncclUniqueId id = pack(text(kListeningMark, ncast_rendezvous_text(listener->rendezvous)),
                                 world, "NARROWCAST_ADVERTISE");
    listener->unused_worlds.insert(world);
    return id;
  } catch (...) {
    close_if_unneeded(listener);
    throw;
  }
}

ncclUniqueId unique_id_at(const std::string& address) {
  if (address.find(':') == std::string::npos || address.find('@') != std::string::npos) {
    fail(NCAST_INVALID_ARGUMENT, "NCCL_COMM_ID is \"", address, "\", not HOST:PORT");
  }
  return pack(text(kAddressMark, address), 0, "NCCL_COMM_ID");
}

Meeting meeting_of(const ncclUniqueId& id) {
  const Layout layout = unpack(id);
  const std::string words(layout.words.data(), strnlen(layout.words.data(), layout.words.size()));
  if (words.rfind(kListeningMark, 0) == 0) {
    return {words.substr(kListeningMark.size()), layout.world, false};
  }
  if (words.rfind(kAddressMark, 0) == 0) {
    const std::string token = environment_text("NARROWCAST_TOKEN").value_or("");
    return {text(token, '@', words.substr(kAddressMark.size())), layout.world, true};
  }
  fail(NCAST_INVALID_ARGUMENT, "the unique id is not from this library's ncclGetUniqueId; ",
       "every rank must preload the shim, the one that makes the id too");
}

void retire_unique_id(const ncclUniqueId& id) noexcept {
  const std::lock_guard lock(listeners_mutex);
  for (auto listener = listeners().begin(); listener != listeners().end(); ++listener) {
    if (listener->process == getpid() && listener->unused_worlds.erase(unpack(id).world) != 0) {
      return close_if_unneeded(listener);
    }
  }
}

}  // namespace narrowcast::nccl
