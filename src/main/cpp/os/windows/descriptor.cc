#include "os/descriptor.h"

#include <vector>

#include "os/system_sockets.h"

namespace narrowcast::os {

static_assert(kReadable == POLLRDNORM && kWritable == POLLWRNORM);

void start_sockets() {
  static const int status = [] {
    WSADATA details;
    return WSAStartup(MAKEWORD(2, 2), &details);
  }();
  if (status != 0) throw SystemError("starting Winsock", translate_error(status));
}

std::optional<int64_t> descriptor_limit() { return std::nullopt; }

void close_descriptor(int number) { closesocket(number); }

bool wait_for(Event* events, size_t count, int milliseconds) {
  // WSAPoll fails at once if it has no socket to wait for.
  std::vector<WSAPOLLFD> sockets;
  for (size_t i = 0; i < count; ++i) {
    if (events[i].fd >= 0)
      sockets.push_back({static_cast<SOCKET>(events[i].fd), events[i].events, 0});
  }
  if (sockets.empty()) Sleep(milliseconds);
  const bool has_any =
      !sockets.empty() && WSAPoll(sockets.data(), sockets.size(), milliseconds) > 0;
  auto next = sockets.begin();
  for (size_t i = 0; i < count; ++i) events[i].revents = events[i].fd >= 0 ? next++->revents : 0;
  return has_any;
}

// WSAPoll takes only sockets, so this is one that sends datagrams to itself. Being connected, it
// takes none from anywhere else.
Waker::Waker() : event_(open_socket(AF_INET, SOCK_DGRAM)) {
  const Address loopback = Address::resolve({"127.0.0.1", 0}).front();
  if (bind(event_.get(), loopback.raw(), loopback.length()) == 0) {
    const Address self = Address::of_socket(event_.get());
    if (connect(event_.get(), self.raw(), self.length()) == 0) return;
  }
  throw SystemError("opening a socket", last_error());
}

void Waker::wake() const { send(event_.get(), "!", 1, 0); }

void Waker::reset() const {
  for (char wake = 0; recv(event_.get(), &wake, 1, 0) > 0;) continue;
}

}  // namespace narrowcast::os
