#include "transport/port.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/log.h"
#include "transport/shm_link.h"
#include "transport/tcp_link.h"

namespace narrowcast::transport {
namespace {

/// What the frames of all of a rank's links may fill, both ways.
constexpr size_t kFrameBudget = size_t{16} << 20;
constexpr size_t kLargestFrame = size_t{256} << 10;
constexpr size_t kSmallestFrame = size_t{4} << 10;

enum class Purpose : int32_t { kControl, kData };

struct Caller {
  int32_t rank;
  Purpose purpose;
};

Digest host_identity() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::array<char, 256> name{};
  if (boot.empty()) gethostname(name.data(), name.size() - 1);
  struct stat network = {};
  stat("/proc/thread-self/ns/net", &network);
  return sha256(text(boot, name.data(), ' ', network.st_ino, ' ', geteuid()));
}

Card blank_card(Transport transport) {
  Card card{};
  card.host_identity = host_identity();
  card.socket_name = random_nonce();
  card.secret = random_nonce();
  card.process = getpid();
  card.transport = transport;
  return card;
}

Address socket_of(const Card& card) {
  return Address::abstract("narrowcast-" + to_hex(card.socket_name));
}

std::string key_of(const Card& card, const Network& network) {
  return network.token + to_hex(card.secret);
}

bool can_share_memory(const Card& a, const Card& b) {
  return a.host_identity == b.host_identity && a.transport != Transport::kTcp &&
         b.transport != Transport::kTcp;
}

Layout layout_of(const std::vector<Card>& cards) {
  Layout layout{static_cast<int>(cards.size()), kLargestFrame, false};
  while (layout.frame_bytes > kSmallestFrame &&
         layout.frame_bytes * kFramesInFlight * 2 * (cards.size() - 1) > kFrameBudget) {
    layout.frame_bytes /= 2;
  }
  for (size_t rank = 1; rank < cards.size(); ++rank) {
    layout.has_tcp = layout.has_tcp || !can_share_memory(cards[0], cards[rank]);
  }
  return layout;
}

/// Makes one rank's connections: it calls the lower ranks, and then takes the higher ones' calls.
class Wiring {
 public:
  Wiring(int rank, const std::vector<Card>& cards, const Network& network, const Patience& patience)
      : rank_(rank),
        cards_(cards),
        network_(network),
        patience_(patience),
        layout_(layout_of(cards)),
        peers_(cards.size()),
        control_sockets_(cards.size()) {}

  std::unique_ptr<Mesh> connect(Gate& gate, Clock::duration timeout) {
    for (int peer = 0; peer < layout_.size; ++peer) {
      if (peer != rank_) choose_route(peer);
    }
    for (int peer = 0; peer < rank_; ++peer) call(peer);
    for (int peer = rank_ + 1; peer < layout_.size; ++peer) await_call(gate, peer);
    return std::make_unique<Mesh>(rank_, layout_, std::move(peers_), std::move(control_sockets_),
                                  timeout);
  }

 private:
  Endpoint endpoint_of(int peer) const {
    const Card& card = cards_[peer];
    const std::string host(card.host.begin(), std::find(card.host.begin(), card.host.end(), 0));
    return {host.empty() ? network_.rendezvous_host : host, card.port};
  }

  void choose_route(int peer) {
    const Card& mine = cards_[rank_];
    const Card& theirs = cards_[peer];
    const bool shares_memory = can_share_memory(mine, theirs);
    if (!shares_memory && mine.transport == Transport::kSharedMemory) {
      fail(NCAST_COLLECTIVE_FAILED, "rank ", rank_, " asks for shared memory, but rank ", peer,
           theirs.transport == Transport::kTcp ? " asks for TCP"
                                               : " is on another host, or has another user");
    }
    peers_[peer].shares_memory = shares_memory;
    peers_[peer].route =
        text(shares_memory ? "shm" : "tcp, " + endpoint_of(peer).host, ", pid ", theirs.process);
    NARROWCAST_LOG(kInfo, kTransport, rank_) << "rank " << peer << ": " << peers_[peer].route;
  }

  void call(int peer) {
    control_sockets_[peer] = dial(peer, Purpose::kControl);
    if (!peers_[peer].shares_memory) {
      peers_[peer].link = open_tcp_link(dial(peer, Purpose::kData), layout_.frame_bytes);
      return;
    }
    const Descriptor segment = create_segment(layout_.frame_bytes);
    write_descriptor(control_sockets_[peer], segment, patience_);
    peers_[peer].link = open_shm_link(segment, layout_.frame_bytes, true);
  }

  Descriptor dial(int peer, Purpose purpose) const {
    const std::vector<Address> addresses = peers_[peer].shares_memory
                                               ? std::vector{socket_of(cards_[peer])}
                                               : Address::resolve(endpoint_of(peer));
    try {
      return transport::dial(addresses, key_of(cards_[peer], network_), patience_,
                             [&](const Descriptor&) {
                               return Introduction::of(Caller{rank_, purpose});
                             });
    } catch (const SystemError& error) {
      fail(NCAST_COLLECTIVE_FAILED, "rank ", rank_, " cannot reach rank ", peer, " at ",
           addresses.front().to_string(), ": ", error.what());
    }
  }

  void await_call(Gate& gate, int peer) {
    while (!control_sockets_[peer] || !peers_[peer].link) {
      if (patience_.is_spent()) {
        fail(NCAST_COLLECTIVE_FAILED, "rank ", rank_, " timed out waiting for rank ", peer, " (",
             peers_[peer].route, ") to connect");
      }
      std::vector<pollfd> events = gate.events();
      patience_.nap(events.data(), events.size());
      for (Guest& guest : gate.admit()) take_call(std::move(guest));
    }
  }

  void take_call(Guest guest) {
    const auto [peer, purpose] = guest.introduction.as<Caller>();
    if (peer <= rank_ || peer >= layout_.size) return;
    if (purpose == Purpose::kData) {
      peers_[peer].link = open_tcp_link(std::move(guest.socket), layout_.frame_bytes);
      return;
    }
    if (peers_[peer].shares_memory) {
      const Descriptor segment = read_descriptor(guest.socket, patience_);
      peers_[peer].link = open_shm_link(segment, layout_.frame_bytes, false);
    }
    control_sockets_[peer] = std::move(guest.socket);
  }

  int rank_;
  const std::vector<Card>& cards_;
  const Network& network_;
  const Patience& patience_;
  Layout layout_;
  std::vector<Mesh::Peer> peers_;
  std::vector<Descriptor> control_sockets_;
};

}  // namespace

Port::Port(Network network)
    : network_(std::move(network)),
      card_(blank_card(network_.transport)),
      gate_(key_of(card_, network_)) {
  if (network_.advertised.size() >= card_.host.size()) {
    fail(NCAST_INVALID_ARGUMENT, "the advertised host has ", network_.advertised.size(),
         " characters, and the limit is ", card_.host.size() - 1);
  }
  std::copy(network_.advertised.begin(), network_.advertised.end(), card_.host.begin());
  const bool has_token = !network_.token.empty();
  if (network_.transport != Transport::kTcp) gate_.listen(socket_of(card_), has_token);
  if (network_.bind) {
    card_.port = static_cast<uint16_t>(gate_.listen(*network_.bind, has_token).endpoint().port);
  }
}

std::unique_ptr<Mesh> Port::connect(int rank, const std::vector<Card>& cards,
                                    Clock::duration timeout, const Patience& patience) {
  std::unique_ptr<Mesh> mesh = Wiring(rank, cards, network_, patience).connect(gate_, timeout);
  gate_.close();
  return mesh;
}

}  // namespace narrowcast::transport
