#pragma once

#include <functional>

#include "cuda/support.cuh"
#include "exec/call.h"
#include "exec/cuda/moves.h"

/// Collectives as turns of moving bytes and running the backend's own kernels. They serve every
/// request on any transport, with the bits of the fused kernels.
namespace narrowcast::cuda {

constexpr int64_t kStagingBytes = int64_t{64} << 20;

/// One call's means on a GPU.
struct Executor {
  const collective::Call& call;
  /// `kStagingBytes` of device memory.
  std::byte* staging;
  cudaStream_t stream;
  /// Queues the moves between different ranks.
  std::function<void(const Moves&)> move;

  /// For a transport that cannot receive into what it is sending.
  void run_movement() const;

  /// Runs the schedule in which each rank owns a share, with the host's codec.
  void run_reduction(const collective::Hierarchy& flat) const;
};

/// What a collective that computes nothing moves.
Moves plan_moves(const collective::Call& call);

/// Throws NCAST_UNSUPPORTED unless the staging holds a block of the call's wire for each rank.
void check_wire_fits_staging(const collective::Call& call);

}  // namespace narrowcast::cuda
