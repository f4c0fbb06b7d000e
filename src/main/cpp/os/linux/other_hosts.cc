#include "os/other_hosts.h"

#include <algorithm>

#include "os/system_sockets.h"

namespace narrowcast::os {
namespace {

tcp_info info_of(const Descriptor& socket) {
  tcp_info info{};
  socklen_t length = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &length);
  return info;
}

}  // namespace

bool reaches_other_hosts() { return true; }

bool is_within_reach(const Address& /*address*/) { return true; }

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

}  // namespace narrowcast::os
