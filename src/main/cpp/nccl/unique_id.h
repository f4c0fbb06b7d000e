#pragma once

#include <string>

#include "base/nccl_abi.h"

/// A unique id is the text of a rendezvous that listens in the process that made it.
namespace narrowcast::nccl {

/// It listens on loopback, unless NARROWCAST_BIND is set or real NCCL is there to span hosts.
ncclUniqueId create_unique_id();

/// Throws NCAST_INVALID_ARGUMENT for an id that no shim made.
std::string rendezvous_of(const ncclUniqueId& id);

/// Stops listening, if this process made the id.
void stop_listening(const ncclUniqueId& id) noexcept;

}  // namespace narrowcast::nccl
