#pragma once

#include <sys/types.h>

#include <optional>

#include "os/descriptor.h"

namespace narrowcast::os {

/// The user whose process holds the other end of a connection. Nothing if no process of this host
/// does: it has hung up, has yet to accept, or is elsewhere.
std::optional<uid_t> peer_user(const Descriptor& socket);

}  // namespace narrowcast::os
