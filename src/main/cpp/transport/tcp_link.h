#pragma once

#include <memory>

#include "transport/link.h"
#include "transport/socket.h"

namespace narrowcast::transport {

/// Carries frames over a connected, non-blocking stream socket.
std::unique_ptr<Link> open_tcp_link(Descriptor socket, size_t frame_bytes);

}  // namespace narrowcast::transport
