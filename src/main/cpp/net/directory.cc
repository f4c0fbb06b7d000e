#include "net/directory.h"

#include <algorithm>
#include <map>

#include "base/system.h"

namespace narrowcast::net {
namespace {

Contact new_contact(const Network& network) {
  Contact contact{};
  if (network.advertised.size() >= contact.host.size()) {
    fail(NCAST_INVALID_ARGUMENT, "the advertised host has ", network.advertised.size(),
         " characters, and the limit is ", contact.host.size() - 1);
  }
  std::copy(network.advertised.begin(), network.advertised.end(), contact.host.begin());
  contact.host_identity = sha256(os::host_identity() + ' ' + network.host_id);
  contact.socket_name = os::random_nonce();
  contact.secret = os::random_nonce();
  contact.process = os::process_id();
  contact.transport = network.transport;
  return contact;
}

os::Address socket_of(const Contact& contact) {
  return os::Address::abstract("narrowcast-" + os::to_hex(contact.socket_name));
}

Credentials credentials_for(const Contact& contact, const Network& network) {
  return {network.token + os::to_hex(contact.secret), network.encryption};
}

}  // namespace

std::string list_ranks(const std::vector<int>& ranks) {
  constexpr size_t kMostListed = 16;
  std::string list = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t i = 0; i < std::min(ranks.size(), kMostListed); ++i) {
    list += text(i == 0 ? "" : ", ", ranks[i]);
  }
  if (ranks.size() > kMostListed) list += text(" and ", ranks.size() - kMostListed, " more");
  return list;
}

Port::Port(const Network& network)
    : contact(new_contact(network)), listener(credentials_for(contact, network)) {
  const bool has_token = !network.token.empty();
  if (network.transport != Transport::kTcp) listener.listen(socket_of(contact), has_token);
  if (network.bind) {
    contact.port = static_cast<uint16_t>(listener.listen(*network.bind, has_token).endpoint().port);
  }
}

Directory::Directory(int rank, std::vector<Contact> contacts, Network network)
    : rank_(rank), contacts_(std::move(contacts)), network_(std::move(network)) {
  std::map<Digest, int> numbers;
  for (const Contact& contact : contacts_) {
    hosts_.push_back(numbers.emplace(contact.host_identity, numbers.size()).first->second);
  }
  for (int peer = 0; peer < size() && network_.transport == Transport::kSharedMemory; ++peer) {
    if (shares_memory(rank, peer)) continue;
    fail(NCAST_COLLECTIVE_FAILED, "rank ", rank, " asks for shared memory, but rank ", peer,
         contacts_[peer].transport == Transport::kTcp
             ? " asks for TCP"
             : " is on another host, or has another user or host id");
  }
}

bool Directory::shares_memory(int a, int b) const {
  return hosts_[a] == hosts_[b] && contacts_[a].transport != Transport::kTcp &&
         contacts_[b].transport != Transport::kTcp;
}

os::Endpoint Directory::endpoint_of(int peer) const {
  const Contact& contact = contacts_[peer];
  const std::string host(contact.host.begin(),
                         std::find(contact.host.begin(), contact.host.end(), 0));
  return {host.empty() ? network_.rendezvous_host : host, contact.port};
}

std::string Directory::name_of(int peer) const {
  return text("rank ", peer, " (",
              shares_memory(rank_, peer) ? "shm" : "tcp, " + endpoint_of(peer).host, ", pid ",
              contacts_[peer].process, ")");
}

std::vector<int> Directory::ranks_on_host_of(int peer) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size(); ++rank) {
    if (hosts_[rank] == hosts_[peer]) ranks.push_back(rank);
  }
  return ranks;
}

std::string Directory::host_name_of(int peer) const {
  return text("the host of ", list_ranks(ranks_on_host_of(peer)), " (", endpoint_of(peer).host,
              ")");
}

std::string Directory::describe_unreachable(int peer, const std::string& why) const {
  return text("rank ", rank_, " cannot reach ", name_of(peer), " at ", place_of(peer), " (", why,
              "): it has closed its communicator or died, or the network is in the way");
}

std::string Directory::describe_break(int peer) const {
  return text("the connection from rank ", rank_, " to ", name_of(peer),
              " broke. The fault is not in the program: check the network between them");
}

std::string Directory::place_of(int peer) const {
  return shares_memory(rank_, peer) ? socket_of(contacts_[peer]).to_string()
                                    : endpoint_of(peer).to_string();
}

Dialer Directory::dialer_to(int peer, Dialer::Introduce introduce) const {
  return {shares_memory(rank_, peer) ? std::vector{socket_of(contacts_[peer])}
                                     : os::Address::resolve(endpoint_of(peer)),
          credentials_for(contacts_[peer], network_), std::move(introduce)};
}

}  // namespace narrowcast::net
