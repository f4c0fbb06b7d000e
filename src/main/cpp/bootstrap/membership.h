#pragma once

#include <memory>
#include <vector>

#include "net/mesh.h"
#include "schedule/topology.h"

namespace narrowcast::bootstrap {

/// A rank's place in a world.
struct Membership {
  /// The rank answers calls from now on. `Mesh::connect` comes next.
  Membership(int rank, std::vector<net::Contact> contacts, const net::Network& network,
             net::Listener listener, os::Clock::duration timeout);

  std::unique_ptr<const collective::Topology> topology;
  std::unique_ptr<net::Mesh> mesh;
};

}  // namespace narrowcast::bootstrap
