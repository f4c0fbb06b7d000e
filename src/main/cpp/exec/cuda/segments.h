#pragma once

#include <memory>
#include <vector>

#include "exec/cuda/gpu_topology.h"
#include "os/descriptor.h"

/// Memory that the ranks of one host share. Each segment is a file, and lasts until the last rank
/// has unmapped it, so ranks may close or die in any order. The device is current in these calls.
namespace narrowcast::cuda {

/// `os::create_segment` in a GPU's memory, which is not zeroed.
os::Descriptor create_gpu_segment(int device, size_t bytes);

/// Maps such a segment for `device`, until the result is dropped. Throws if that cannot reach it.
std::shared_ptr<std::byte> map_gpu_segment(int device, const os::Descriptor& segment, size_t bytes);

/// Lets kernels reach some of the host's memory, at the result's address, until that is dropped.
std::shared_ptr<std::byte> pin(int device, const std::shared_ptr<std::byte>& memory, size_t bytes);

/// Every rank calls it. Returns the segment of each of this host's ranks, this one's included.
std::vector<os::Descriptor> swap_segments(collective::Ranks& communicator,
                                          const GpuTopology& topology, const ncast_caller& caller,
                                          const std::function<os::Descriptor()>& create);

}  // namespace narrowcast::cuda
