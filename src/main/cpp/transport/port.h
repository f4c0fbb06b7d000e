#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "narrowcast/collective.h"
#include "transport/handshake.h"
#include "transport/mesh.h"

namespace narrowcast::transport {

inline constexpr int kMostRanks = 4096;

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
  std::optional<Address> bind;
  /// The host that peers should call. Empty stands for the rendezvous's host.
  std::string advertised;
  /// The rendezvous's host, as this rank reaches it.
  std::string rendezvous_host;
};

/// How to reach one rank. Plain data, which travels as it is.
struct Card {
  /// Equal for ranks that can share memory: one kernel, network namespace and user.
  Digest host_identity;
  /// Names the rank's Unix socket.
  Nonce socket_name;
  /// Part of the key to the rank's listeners, so that only its own world gets in.
  Nonce secret;
  std::array<char, 256> host;
  int32_t process;
  uint16_t port;
  Transport transport;
};

/// A rank's listeners, from before the ranks swap cards until they are all connected.
class Port {
 public:
  explicit Port(Network network);

  const Card& card() const { return card_; }

  /// Connects every pair of ranks. All of them call it, with all the cards in rank order.
  std::unique_ptr<Mesh> connect(int rank, const std::vector<Card>& cards, Clock::duration timeout,
                                const Patience& patience);

 private:
  Network network_;
  Card card_{};
  Gate gate_;
};

}  // namespace narrowcast::transport
