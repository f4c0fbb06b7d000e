#pragma once

#include <memory>

#include "net/link.h"
#include "os/descriptor.h"

namespace narrowcast::net {

/// Carries frames over a connected stream socket.
std::unique_ptr<Link> open_tcp_link(os::Descriptor socket);

}  // namespace narrowcast::net
