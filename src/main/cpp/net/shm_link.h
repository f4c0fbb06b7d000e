#pragma once

#include <memory>

#include "net/link.h"
#include "os/descriptor.h"

namespace narrowcast::net {

/// Creates the memory of a link. A frame of up to `slot_bytes` is written and read where it lies;
/// a larger one passes through in parts.
os::Descriptor create_link_segment(size_t slot_bytes);

/// Exactly one of the two ranks is the segment's creator. The socket between them carries no data:
/// a byte on it wakes a sleeper, and its end shows a death.
std::unique_ptr<Link> open_shm_link(os::Descriptor socket, const os::Descriptor& segment,
                                    size_t slot_bytes, bool is_creator);

}  // namespace narrowcast::net
