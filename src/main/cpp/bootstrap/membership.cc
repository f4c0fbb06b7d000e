#include "bootstrap/membership.h"

#include "base/log.h"

namespace narrowcast::bootstrap {
namespace {

bool has_tcp_within_hosts(const net::Directory& directory) {
  std::vector<int> first_ranks;
  for (int rank = 0; rank < directory.size(); ++rank) {
    const size_t host = directory.hosts()[rank];
    if (host == first_ranks.size()) {
      first_ranks.push_back(rank);
    } else if (!directory.shares_memory(rank, first_ranks[host])) {
      return true;
    }
  }
  return false;
}

}  // namespace

Membership::Membership(int rank, std::vector<net::Contact> contacts, const net::Network& network,
                       net::Listener listener, os::Clock::duration timeout) {
  net::Directory directory(rank, std::move(contacts), network);
  topology =
      std::make_unique<collective::Topology>(directory.hosts(), has_tcp_within_hosts(directory));
  NARROWCAST_LOG(kInfo, kTransport, rank)
      << "is on host " << directory.hosts()[rank] << " of " << topology->host_count;
  const auto slot_bytes = [layout = topology.get(), rank](int peer) {
    return layout->slot_bytes(rank, peer);
  };
  mesh =
      std::make_unique<net::Mesh>(std::move(directory), std::move(listener), slot_bytes, timeout);
}

}  // namespace narrowcast::bootstrap
