#include "os/other_hosts.h"

#include "os/system_sockets.h"

namespace narrowcast::os {

bool reaches_other_hosts() { return false; }

bool is_within_reach(const Address& address) {
  if (address.is_loopback() || (address.family() != AF_INET && address.family() != AF_INET6))
    return true;
  // A socket can take only an address of its own machine, and finding that out sends nothing.
  const Address any_port = Address::resolve({address.endpoint().host, 0}).front();
  const Descriptor probe(static_cast<int>(socket(address.family(), SOCK_DGRAM, 0)),
                         "opening a socket");
  if (address.family() == AF_INET6) set_option(probe, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  return bind(probe.get(), any_port.raw(), any_port.length()) == 0;
}

// Ranks may still differ in their host ids. But they share a kernel, which never falls silent, and
// which takes or refuses a new call however the last one ended.

void keep_probing(const Descriptor& /*socket*/, std::chrono::seconds /*interval*/) {}

Clock::duration silence_of(const Descriptor& /*socket*/) { return {}; }

bool was_closed_in_order(const Descriptor& /*socket*/) { return false; }

}  // namespace narrowcast::os
