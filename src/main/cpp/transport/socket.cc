#include "transport/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/log.h"
#include "transport/peer_user.h"

namespace narrowcast::transport {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

Descriptor open_socket(const Address& address) {
  Descriptor opened(socket(address.family(), SOCK_STREAM | kSocketFlags, 0), "opening a socket");
  // Accepted sockets inherit this from their listener.
  if (!address.is_abstract()) set_option(opened, IPPROTO_TCP, TCP_NODELAY, 1);
  return opened;
}

/// An abstract socket has no file mode, so each end checks who holds the other.
bool is_another_user(const Descriptor& socket) {
  return Address::of_socket(socket.get()).is_abstract() && peer_user(socket) != geteuid();
}

/// A message of one byte, with room for one descriptor.
struct Envelope {
  Envelope() {
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }

  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

/// Repeats `attempt` until it moves some bytes, and returns how many.
template <class Attempt>
size_t transfer(const Descriptor& socket, short event, const Patience& patience,
                const Attempt& attempt) {
  while (true) {
    const ssize_t moved = attempt();
    if (moved > 0) return static_cast<size_t>(moved);
    if (moved == 0) throw SystemError("", ECONNRESET);
    if (!would_block()) throw SystemError("", errno);
    patience.await(socket, event);
  }
}

}  // namespace

std::string in_seconds(Clock::duration duration) {
  const auto rounded = std::chrono::round<std::chrono::milliseconds>(duration);
  return text(std::chrono::duration<double>(rounded).count(), " s");
}

SystemError::SystemError(const std::string& action, int code)
    : Error(NCAST_COLLECTIVE_FAILED,
            text(action, action.empty() ? "" : ": ", std::generic_category().message(code))),
      code_(code) {}

Descriptor::Descriptor(int result, const char* action) : number_(result) {
  if (result >= 0) return;
  const int code = errno;
  throw SystemError(action, code);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  Descriptor old(std::move(*this));
  number_ = std::exchange(other.number_, -1);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Alarm::Alarm() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "opening an eventfd") {}

void Alarm::ring() const { eventfd_write(event_.get(), 1); }

void Alarm::silence() const {
  eventfd_t rings = 0;
  eventfd_read(event_.get(), &rings);
}

bool Patience::nap(pollfd* events, size_t count, Clock::duration longest) const {
  if (check) check();
  const auto length = std::clamp(deadline - Clock::now(), Clock::duration::zero(), longest);
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(length).count();
  return poll(events, count, static_cast<int>(milliseconds)) > 0;
}

void Patience::await(const Descriptor& socket, short event) const {
  pollfd wanted{socket.get(), event, 0};
  while (!nap(&wanted, 1)) {
    if (is_spent()) throw SystemError("", ETIMEDOUT);
  }
}

Descriptor listen_at(const Address& address) {
  Descriptor listener = open_socket(address);
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.family() == AF_INET6) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  constexpr int kBacklog = 4096;
  if (bind(listener.get(), address.raw(), address.length()) != 0 ||
      listen(listener.get(), kBacklog) != 0) {
    const int code = errno;
    throw SystemError("cannot listen at " + address.to_string(), code);
  }
  return listener;
}

Descriptor accept_from(const Descriptor& listener) {
  const int result = accept4(listener.get(), nullptr, nullptr, kSocketFlags);
  // Any other error belongs to the one connection, which is gone.
  if (result < 0 && errno != EMFILE && errno != ENFILE) return {};
  Descriptor accepted(result, "accepting a connection");
  if (is_another_user(accepted)) return {};
  return accepted;
}

Descriptor connect_to(const Address& address, const Patience& patience) {
  Descriptor socket = open_socket(address);
  if (connect(socket.get(), address.raw(), address.length()) != 0) {
    if (errno != EINPROGRESS) throw SystemError("", errno);
    patience.await(socket, POLLOUT);
    int code = 0;
    socklen_t length = sizeof code;
    getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &length);
    if (code != 0) throw SystemError("", code);
  }
  // With nobody listening, TCP can pick the target as its own port and connect to itself.
  if (Address::of_socket(socket.get()).to_string() == address.to_string()) {
    throw SystemError("", ECONNREFUSED);
  }
  if (is_another_user(socket)) {
    fail(NCAST_COLLECTIVE_FAILED, address.to_string(), " belongs to another user");
  }
  return socket;
}

Descriptor connect_to_any(const std::vector<Address>& addresses, const Patience& patience) {
  // An address that swallows packets must not use up the time of those after it.
  constexpr std::chrono::seconds kTurn{3};
  for (size_t i = 0; i + 1 < addresses.size(); ++i) {
    try {
      return connect_to(addresses[i],
                        {std::min(patience.deadline, Clock::now() + kTurn), patience.check});
    } catch (const SystemError& error) {
      NARROWCAST_LOG(kDebug, kJoin, -1) << addresses[i].to_string() << ": " << error.what();
    }
  }
  return connect_to(addresses.back(), patience);
}

void write_all(const Descriptor& socket, const void* data, size_t bytes, const Patience& patience) {
  for (size_t done = 0; done < bytes;) {
    done += transfer(socket, POLLOUT, patience, [&] {
      return send(socket.get(), static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
    });
  }
}

void read_all(const Descriptor& socket, void* data, size_t bytes, const Patience& patience) {
  for (size_t done = 0; done < bytes;) {
    done += transfer(socket, POLLIN, patience, [&] {
      return recv(socket.get(), static_cast<char*>(data) + done, bytes - done, 0);
    });
  }
}

void write_descriptor(const Descriptor& socket, const Descriptor& file, const Patience& patience) {
  Envelope envelope;
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  const int number = file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  transfer(socket, POLLOUT, patience,
           [&] { return sendmsg(socket.get(), &envelope.message, MSG_NOSIGNAL); });
}

Descriptor read_descriptor(const Descriptor& socket, const Patience& patience) {
  Envelope envelope;
  transfer(socket, POLLIN, patience,
           [&] { return recvmsg(socket.get(), &envelope.message, MSG_CMSG_CLOEXEC); });
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
  constexpr const char* kAction = "receiving shared memory";
  // The kernel drops the file in silence when this process has no descriptor left for it.
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) throw SystemError(kAction, EMFILE);
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  return {number, kAction};
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace narrowcast::transport
