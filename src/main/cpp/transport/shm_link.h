#pragma once

#include <memory>

#include "transport/link.h"
#include "transport/socket.h"

namespace narrowcast::transport {

/// Creates the memory that two ranks share. It has no name, so it ends with the last process that
/// maps it and does not count against /dev/shm.
Descriptor create_segment(size_t frame_bytes);

/// Maps a segment. Exactly one of the two ranks is its creator.
std::unique_ptr<Link> open_shm_link(const Descriptor& segment, size_t frame_bytes, bool is_creator);

}  // namespace narrowcast::transport
