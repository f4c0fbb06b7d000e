#pragma once

#include <memory>

#include "net/link.h"
#include "net/stream.h"

namespace narrowcast::net {

/// Carries frames over a stream.
std::unique_ptr<Link> open_tcp_link(Stream stream);

}  // namespace narrowcast::net
