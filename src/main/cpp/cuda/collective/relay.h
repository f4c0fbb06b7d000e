#pragma once

#include <functional>

#include "collective/call.h"
#include "cuda/collective/moves.h"
#include "cuda/support.cuh"

/// Collectives as turns of moving bytes and running the backend's own kernels. They serve every
/// request on any transport, with the bits of the fused kernels.
namespace narrowcast::cuda {

constexpr int64_t kStagingBytes = int64_t{64} << 20;

/// Of each slot in the staging.
constexpr int64_t kAlignment = 256;

struct Relay {
  collective::Call& call;
  /// `kStagingBytes` of device memory.
  std::byte* staging;
  cudaStream_t stream;
  /// Queues the moves between different ranks.
  std::function<void(const Moves&)> move;
};

/// What a collective that computes nothing moves.
Moves plan_moves(const collective::Call& call);

/// For a transport that cannot receive into what it is sending.
void relay_movement(const Relay& relay);

/// Throws NCAST_UNSUPPORTED unless the staging holds a block of the request's wire for each rank.
void check_wire_fits_staging(const collective::Request& request, int ranks);

void relay_reduction(const Relay& relay);

/// `relay_reduction` for a call with a wire.
void relay_wire(const Relay& relay);

}  // namespace narrowcast::cuda
