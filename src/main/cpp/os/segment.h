#pragma once

#include <cstddef>
#include <memory>

#include "os/descriptor.h"

namespace narrowcast::os {

/// Creates zeroed memory for processes to share. It has no name, so it ends with the last process
/// that maps it. On Linux it does not count against /dev/shm.
Descriptor create_segment(size_t bytes);

/// Maps the first `bytes` of a segment until the result is dropped. Throws if it has fewer.
std::shared_ptr<std::byte> map_segment(const Descriptor& segment, size_t bytes);

}  // namespace narrowcast::os
