#pragma once

#include <deque>
#include <vector>

#include "net/directory.h"

namespace narrowcast::net {

/// The open ports of some ranks at loopback, as a rendezvous would leave them.
class World {
 public:
  World(int size, Transport transport, Encryption encryption = Encryption::kAuto) {
    network_.transport = transport;
    network_.encryption = encryption;
    network_.rendezvous_host = "127.0.0.1";
    if (transport == Transport::kTcp) {
      network_.bind = os::Address::resolve({network_.rendezvous_host, 0}).front();
    }
    for (int rank = 0; rank < size; ++rank) {
      contacts_.push_back(ports_.emplace_back(network_).contact);
    }
  }

  static size_t slot_bytes(int) { return 1024; }

  const Network& network() const { return network_; }
  const std::vector<Contact>& contacts() const { return contacts_; }
  Directory directory(int rank) const { return {rank, contacts_, network_}; }
  Listener take_listener(int rank) { return std::move(ports_[rank].listener); }

 private:
  Network network_;
  std::deque<Port> ports_;
  std::vector<Contact> contacts_;
};

inline os::Deadline a_minute() { return {os::Clock::now() + std::chrono::seconds(60)}; }

}  // namespace narrowcast::net
