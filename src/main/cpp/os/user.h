#pragma once

#include <string>

#include "os/descriptor.h"

namespace narrowcast::os {

/// This process's user, as the system numbers them.
std::string user_identity();

/// Returns nothing if this user holds the other end of a connection. Otherwise it says who does, as
/// in "belongs to another user". Throws ECONNRESET if that end has hung up.
std::string objection_to_peer(const Descriptor& socket);

}  // namespace narrowcast::os
