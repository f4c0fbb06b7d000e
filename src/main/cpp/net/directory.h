#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "narrowcast/collective.h"
#include "net/handshake.h"
#include "os/identity.h"

/// Where ranks listen, and how they find each other.
namespace narrowcast::net {

inline constexpr int kMostRanks = 4096;
inline constexpr std::chrono::seconds kUsualHostTimeout{15};

/// "rank 2" or "ranks 2, 5, 7".
std::string list_ranks(const std::vector<int>& ranks);

/// For the message when a process runs out. A peer costs up to three at once: its call, this rank's
/// call that crosses it, and its questions about a long wait.
inline std::string descriptors_needed(int size) {
  return text("A rank of ", size, " needs up to ", std::min(2 * size + 8, 48), " descriptors",
              size > 16 ? text(", or ", 3 * size + 8, " if it exchanges with every other") : "");
}

enum class Transport : uint8_t {
  kAuto = NCAST_TRANSPORT_AUTO,
  kSharedMemory = NCAST_TRANSPORT_SHARED_MEMORY,
  kTcp = NCAST_TRANSPORT_TCP,
  kNccl = NCAST_TRANSPORT_NCCL,
};

/// Where a rank stands in the network.
struct Network {
  Transport transport = Transport::kAuto;
  std::string token;
  /// Where it listens for TCP; nothing where every peer is known to share memory.
  std::optional<os::Address> bind;
  /// The host that peers should call. Empty stands for the rendezvous's host.
  std::string advertised;
  /// The rendezvous's host, as this rank reaches it.
  std::string rendezvous_host;
  /// Ranks that differ in this count as on different hosts.
  std::string host_id;
  /// A host that answers nothing for this long is lost.
  os::Clock::duration host_timeout = kUsualHostTimeout;
  Encryption encryption = Encryption::kAuto;
  /// Tells apart the worlds that one shrink may propose, whose ranks have the same ports.
  uint64_t epoch = 0;
};

/// How to reach one rank. Plain data, which travels as it is.
struct Contact {
  /// Equal for the ranks of one host.
  Digest host_identity;
  /// Names the rank's Unix socket.
  os::Nonce socket_name;
  /// Part of the key to the rank's listeners, so that only its own world gets in.
  os::Nonce secret;
  std::array<char, 256> host;
  int32_t process;
  uint16_t port;
  Transport transport;
};

/// A rank's listeners. They open before the ranks swap contacts.
struct Port {
  explicit Port(const Network& network);

  Contact contact;
  Listener listener;
};

/// All ranks' contacts, as one of them reads them.
class Directory {
 public:
  /// Throws if this rank asks for shared memory and a peer cannot give it.
  Directory(int rank, std::vector<Contact> contacts, Network network);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(contacts_.size()); }
  bool has_rank(int rank) const { return rank >= 0 && rank < size(); }
  const Network& network() const { return network_; }

  /// Each rank's host. Hosts are numbered in the order of their lowest ranks.
  const std::vector<int>& hosts() const { return hosts_; }

  bool shares_memory(int a, int b) const;
  int process_of(int peer) const { return contacts_[peer].process; }
  bool is_remote(int peer) const { return hosts_[peer] != hosts_[rank_]; }

  std::vector<int> ranks_on_host_of(int peer) const;

  /// For messages: "rank 2 (tcp, 10.0.0.2, pid 4711)".
  std::string name_of(int peer) const;

  /// For messages: "the host of ranks 2, 3 (10.0.0.2)".
  std::string host_name_of(int peer) const;

  /// For messages: where this rank calls it.
  std::string place_of(int peer) const;

  std::string describe_unreachable(int peer, const std::string& why) const;

  /// Says that a connection to the peer has ended, though the peer is alive.
  std::string describe_break(int peer) const;

  /// Throws if the peer's host name does not resolve.
  Dialer dialer_to(int peer, Dialer::Introduce introduce) const;

 private:
  os::Endpoint endpoint_of(int peer) const;

  int rank_;
  std::vector<Contact> contacts_;
  Network network_;
  std::vector<int> hosts_;
};

}  // namespace narrowcast::net
