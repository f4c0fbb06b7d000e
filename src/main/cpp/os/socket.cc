#include "os/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/log.h"
#include "os/peer_user.h"

namespace narrowcast::os {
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

tcp_info info_of(const Descriptor& socket) {
  tcp_info info{};
  socklen_t length = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &length);
  return info;
}

/// An abstract socket has no file mode, so each end checks who holds the other.
bool is_another_user(const Descriptor& socket) {
  return Address::of_socket(socket.get()).is_abstract() && peer_user(socket) != geteuid();
}

/// Two runs of bytes, with room for one descriptor if it is asked for.
struct Message {
  Message(Bytes first, Bytes second, bool has_file = false)
      : parts{iovec{first.data, first.count}, iovec{second.data, second.count}} {
    header.msg_iov = parts.data();
    header.msg_iovlen = parts.size();
    if (!has_file) return;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  std::array<iovec, 2> parts;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

std::optional<size_t> bytes_moved(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

}  // namespace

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
  // With no descriptor left, accept fails whether or not anybody calls.
  pollfd call{listener.get(), POLLIN, 0};
  if (poll(&call, 1, 0) <= 0) return {};
  const int result = accept4(listener.get(), nullptr, nullptr, kSocketFlags);
  // Any other error belongs to the one connection, which is gone.
  if (result < 0 && errno != EMFILE && errno != ENFILE) return {};
  Descriptor accepted(result, "accepting a connection");
  if (is_another_user(accepted)) return {};
  return accepted;
}

void keep_probing(const Descriptor& socket, std::chrono::seconds interval) {
  constexpr int kLongestInterval = 32'767;
  constexpr int kMostProbes = 127;
  const auto seconds = static_cast<int>(std::min<int64_t>(interval.count(), kLongestInterval));
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kMostProbes);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

Clock::duration silence_of(const Descriptor& socket) {
  return std::chrono::milliseconds(info_of(socket).tcpi_last_ack_recv);
}

bool was_closed_in_order(const Descriptor& socket) {
  return info_of(socket).tcpi_state == TCP_CLOSE_WAIT;
}

Descriptor Connecting::advance() {
  // A fresh attempt also spares the wait for the kernel's next one, which comes ever later.
  for (;; tried_ = (tried_ + 1) % addresses_.size()) {
    const bool is_last = tried_ + 1 == addresses_.size();
    try {
      if (is_connected()) return std::move(socket_);
      if (Clock::now() < turn_end_) return {};
    } catch (const SystemError& error) {
      if (is_last) throw;
      NARROWCAST_LOG(kDebug, kJoin, -1) << addresses_[tried_].to_string() << ": " << error.what();
    }
    socket_ = {};
  }
}

bool Connecting::is_connected() {
  const Address& address = addresses_[tried_];
  if (!socket_) {
    // An address that swallows packets must not use up the time of those after it.
    turn_end_ = Clock::now() + std::chrono::seconds(3);
    socket_ = open_socket(address);
    if (connect(socket_.get(), address.raw(), address.length()) != 0 && errno != EINPROGRESS) {
      throw SystemError("", errno);
    }
  }
  if (pollfd done = event(); poll(&done, 1, 0) <= 0) return false;
  int code = 0;
  socklen_t length = sizeof code;
  getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &code, &length);
  if (code != 0) throw SystemError("", code);
  // With nobody listening, TCP can pick the target as its own port and connect to itself.
  if (Address::of_socket(socket_.get()).to_string() == address.to_string()) {
    throw SystemError("", ECONNREFUSED);
  }
  if (is_another_user(socket_)) {
    fail(NCAST_COLLECTIVE_FAILED, address.to_string(), " belongs to another user");
  }
  return true;
}

Descriptor connect_to_any(const std::vector<Address>& addresses, const Deadline& deadline) {
  for (Connecting connecting(addresses);;) {
    if (Descriptor socket = connecting.advance()) return socket;
    if (deadline.has_passed()) throw SystemError("", ETIMEDOUT);
    pollfd event = connecting.event();
    deadline.nap(&event, 1);
  }
}

std::optional<size_t> write_some(const Descriptor& socket, Bytes first, Bytes second) {
  const Message message(first, second);
  return bytes_moved(sendmsg(socket.get(), &message.header, MSG_NOSIGNAL));
}

std::optional<size_t> read_some(const Descriptor& socket, Bytes first, Bytes second) {
  Message message(first, second);
  return bytes_moved(recvmsg(socket.get(), &message.header, 0));
}

bool write_at_once(const Descriptor& socket, std::string_view bytes) {
  return write_some(socket, {const_cast<char*>(bytes.data()), bytes.size()}) == bytes.size();
}

bool write_with_file(const Descriptor& socket, char byte, const Descriptor& file) {
  Message message({&byte, 1}, {}, true);
  auto* rights = static_cast<cmsghdr*>(message.header.msg_control);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  const int number = file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  if (sendmsg(socket.get(), &message.header, MSG_NOSIGNAL) == 1) return true;
  // Files in flight count against the limit on descriptors too.
  if (errno == ETOOMANYREFS) throw SystemError("passing shared memory", EMFILE);
  return false;
}

std::optional<char> read_with_file(const Descriptor& socket, Descriptor& file) {
  char byte = 0;
  Message message({&byte, 1}, {}, true);
  const auto got = bytes_moved(recvmsg(socket.get(), &message.header, MSG_CMSG_CLOEXEC));
  if (!got) throw SystemError("", ECONNRESET);
  if (*got == 0) return std::nullopt;
  constexpr const char* kAction = "receiving shared memory";
  // The kernel drops the file when this process has no descriptor left for it.
  if ((message.header.msg_flags & MSG_CTRUNC) != 0) throw SystemError(kAction, EMFILE);
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    file = {number, kAction};
  }
  return byte;
}

}  // namespace narrowcast::os
