#pragma once

#include <vector>

#include "cuda/support.cuh"
#include "exec/cuda/moves.h"
#include "exec/cuda/window.h"
#include "exec/device_engine.h"

/// Queues the kernels by which ranks on one host work together. The device is current.
namespace narrowcast::cuda {

/// Each rank's buffers in a zero-copy call, as this rank addresses them. Ranks that share an
/// address space leave it unset, and their kernels tell each other.
struct PeerBuffers {
  Buffers of[kMostPeers];
  bool is_set = false;
};

/// Whether `launch_reduction` can quantize and dequantize this call's wire.
bool can_fuse_wire(const collective::Call& call);

/// A call with a wire must name an algorithm that goes through scratch.
void launch_reduction(const DeviceComm& comm, const collective::Call& call,
                      collective::DeviceAlgorithm algorithm, const PeerBuffers& buffers,
                      bool hardware_fp8, cudaStream_t stream);

void launch_moves(const DeviceComm& comm, const Signature& call, const Moves& moves,
                  cudaStream_t stream);

/// Writes `bytes` of this rank's input to every rank's output, `offset` bytes in.
void launch_zero_copy_gather(const DeviceComm& comm, const Signature& call, Buffers own,
                             const PeerBuffers& buffers, int64_t offset, int64_t bytes,
                             int64_t longest, cudaStream_t stream);

/// None of the transfers is with this rank itself.
void launch_transfers(const DeviceComm& comm, const std::vector<collective::Transfer>& transfers,
                      cudaStream_t stream);

}  // namespace narrowcast::cuda
