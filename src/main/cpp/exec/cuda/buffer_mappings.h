#pragma once

#include <list>
#include <optional>

#include "exec/cuda/gpu_topology.h"
#include "exec/cuda/launches.h"

namespace narrowcast::cuda {

/// Maps the buffers of ranks in other processes, for zero-copy calls. The ranks name their
/// allocations by ids that are never reused, so new memory at an old address is mapped anew.
class BufferMappings {
 public:
  BufferMappings(collective::Ranks& communicator, const GpuTopology& topology)
      : communicator_(communicator), topology_(topology) {}

  /// Every rank calls it, and waits for the others. It returns nothing on all of them if some
  /// buffer cannot be shared, as is so for memory from a stream's pool.
  std::optional<PeerBuffers> share(const collective::Request& request, cudaStream_t stream);

 private:
  struct Allocation {
    std::byte* address;
    std::byte* base;
    size_t bytes;
    unsigned long long id;
    cudaIpcMemHandle_t handle;
  };

  struct Mapping {
    int peer;
    Allocation allocation;
    std::shared_ptr<std::byte> base;
    /// A graph may use it at any time.
    bool is_captured;
  };

  static Allocation describe(const void* address);
  std::byte* address_of(int peer, const Allocation& allocation, bool is_captured);

  collective::Ranks& communicator_;
  const GpuTopology& topology_;
  /// The latest used comes first.
  std::list<Mapping> mappings_;
};

}  // namespace narrowcast::cuda
