#include "os/linux/peer_user.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "os/address.h"
#include "os/user.h"

namespace narrowcast::os {
namespace {

/// An address as the kernel's tables spell it: each 32-bit word of the host, and then the port, in
/// hexadecimal. An IPv4 host is mapped into IPv6, so that both tables compare alike.
std::string spell(const Address& address) {
  in6_addr host{};
  if (address.family() == AF_INET6) {
    host = reinterpret_cast<const sockaddr_in6*>(address.raw())->sin6_addr;
  } else {
    host.s6_addr32[2] = htonl(0xFFFF);
    host.s6_addr32[3] = reinterpret_cast<const sockaddr_in*>(address.raw())->sin_addr.s_addr;
  }
  std::array<char, 48> spelled{};
  std::snprintf(spelled.data(), spelled.size(), "%08X%08X%08X%08X:%04X", host.s6_addr32[0],
                host.s6_addr32[1], host.s6_addr32[2], host.s6_addr32[3], address.endpoint().port);
  return spelled.data();
}

/// Looks for the socket at `local` that is connected to `remote`. `prefix` widens the table's
/// addresses to IPv6.
std::optional<uid_t> find_owner(const char* table, const std::string& prefix,
                                const std::string& local, const std::string& remote) {
  std::ifstream in(table);
  for (std::string line; std::getline(in, line);) {
    std::istringstream fields(line);
    std::string skipped, from, to;
    fields >> skipped >> from >> to;
    if (prefix + from != local || prefix + to != remote) continue;
    int state = 0;
    uid_t user = 0;
    uint64_t inode = 0;
    fields >> std::hex >> state >> std::dec >> skipped >> skipped >> skipped >> user >> skipped >>
        inode;
    // A socket that no process holds has no inode, and may pass for root's.
    if (state == TCP_ESTABLISHED && inode != 0) return user;
  }
  return {};
}

/// TCP has no SO_PEERCRED, but /proc lists every socket of this network namespace, and the other
/// end is the one whose addresses are ours, swapped. sock_diag(7) would be quicker, but needs a
/// kernel option, and sandboxes and emulators may lack it.
std::optional<uid_t> tcp_peer_user(const Descriptor& socket) {
  const std::string ours = spell(Address::of_socket(socket.get()));
  const std::string theirs = spell(Address::of_peer(socket.get()));
  const std::string mapping = spell(Address::resolve({"0.0.0.0", 0}).front()).substr(0, 24);
  // A table is read a page at a time, and can skip a line when other sockets close meanwhile.
  constexpr int kReadings = 3;
  for (int reading = 0; reading < kReadings; ++reading) {
    if (const auto user = find_owner("/proc/self/net/tcp", mapping, theirs, ours)) return user;
    if (const auto user = find_owner("/proc/self/net/tcp6", "", theirs, ours)) return user;
  }
  return {};
}

}  // namespace

std::optional<uid_t> peer_user(const Descriptor& socket) {
  if (!Address::of_socket(socket.get()).is_abstract()) return tcp_peer_user(socket);
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) return {};
  return peer.uid;
}

std::string objection_to_peer(const Descriptor& socket) {
  const std::optional<uid_t> user = peer_user(socket);
  if (user == geteuid()) return "";
  if (has_come({socket.get(), POLLRDHUP, 0})) throw SystemError("", ECONNRESET);
  if (user) return text("belongs to another user (uid ", *user, ", not ", geteuid(), ")");
  return "belongs to no known user of this host";
}

std::string secret_of_user() { return ""; }

}  // namespace narrowcast::os
