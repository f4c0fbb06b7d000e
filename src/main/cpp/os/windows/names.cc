#include "os/windows/names.h"

#include <atomic>
#include <cerrno>
#include <mutex>
#include <set>

#include "os/system_sockets.h"
#include "os/windows/named_section.h"

namespace narrowcast::os {
namespace {

/// Zero until the listener has filled it in.
using Port = std::atomic<int>;

struct AbstractSockets {
  std::mutex mutex;
  std::set<int> numbers;
};

/// Never destroyed, since other threads may use sockets during the exit.
AbstractSockets& abstract_sockets() {
  static auto* const instance = new AbstractSockets;
  return *instance;
}

/// `section` may be null. It is closed ahead of the socket, so that it never names another's port.
void mark(Descriptor& socket, std::shared_ptr<NamedSection> section) {
  socket.close_with([section = std::move(section)](int number) mutable {
    section.reset();
    const std::lock_guard lock(abstract_sockets().mutex);
    abstract_sockets().numbers.erase(number);
    closesocket(number);
  });
  const std::lock_guard lock(abstract_sockets().mutex);
  abstract_sockets().numbers.insert(socket.get());
}

}  // namespace

std::string socket_path(const std::string& name) { return '\0' + name; }

bool stands_for_abstract(int socket) {
  const std::lock_guard lock(abstract_sockets().mutex);
  return abstract_sockets().numbers.count(socket) != 0;
}

void mark_as_abstract(Descriptor& socket) { mark(socket, nullptr); }

int publish_name(Descriptor& listener, const Address& name) {
  auto section = std::make_shared<NamedSection>(name.to_string(), NamedSection::Missing::kCreate);
  if (!section->is_new()) return EADDRINUSE;
  section->as<Port>() = Address::of_socket(listener.get()).endpoint().port;
  mark(listener, std::move(section));
  return 0;
}

std::optional<Address> look_up_name(const Address& name) {
  const NamedSection section(name.to_string(), NamedSection::Missing::kLeave);
  const int port = section ? section.as<Port>().load() : 0;
  if (port == 0) return std::nullopt;
  return Address::resolve({"127.0.0.1", port}).front();
}

}  // namespace narrowcast::os
