#pragma once

#include <cstdint>
#include <string>

#include "base/nccl_abi.h"

/// A unique id names a rendezvous and a world there. A process's ids share one rendezvous, which
/// listens while any of them is unused.
namespace narrowcast::nccl {

/// It listens on loopback, unless NARROWCAST_BIND is set or real NCCL is there to span hosts.
ncclUniqueId create_unique_id();

/// The one id of all ranks that have this address in NCCL_COMM_ID.
ncclUniqueId unique_id_at(const std::string& address);

/// An id, in the terms of `ncast_comm_options`.
struct Meeting {
  std::string rendezvous;
  uint64_t world;
  bool rank_zero_listens;
};

/// Throws NCAST_INVALID_ARGUMENT for an id that no shim made.
Meeting meeting_of(const ncclUniqueId& id);

/// Counts an id as used, if this process made it.
void retire_unique_id(const ncclUniqueId& id) noexcept;

}  // namespace narrowcast::nccl
