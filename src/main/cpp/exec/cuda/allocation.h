#pragma once

#include <memory>

#include "exec/cuda/gpu_topology.h"

namespace narrowcast::cuda {

/// The driver never reuses an id, so new memory at an old address is a new allocation.
struct Allocation {
  std::byte* start;
  size_t bytes;
  unsigned long long id;

  /// Its id is 0 for an address that is in no allocation.
  static Allocation at(const void* address);
};

/// Keeps the addresses of another process's allocation for as long as this one has it mapped.
///
/// The driver tells a process's allocations apart by their addresses, so one that has been freed
/// must be unmapped before its successor is mapped, whichever communicators use the two.
class AddressClaim {
 public:
  /// Returns null while another allocation at these addresses is claimed.
  static std::shared_ptr<const AddressClaim> try_make(const GpuInfo& owner,
                                                      const Allocation& allocation);

  AddressClaim(const GpuInfo& owner, const Allocation& allocation)
      : process_(owner.process), allocation_(allocation) {}

 private:
  bool is_in_the_way_of(const AddressClaim& other) const;

  decltype(GpuInfo::process) process_;
  Allocation allocation_;
};

}  // namespace narrowcast::cuda
