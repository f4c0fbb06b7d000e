#pragma once

#include <optional>

#include "os/address.h"
#include "os/descriptor.h"

/// Abstract names, which Windows lacks: its Unix sockets are files that outlive a kill. So the
/// sockets are TCP at loopback, and a name is a `NamedSection` that holds the port.
namespace narrowcast::os {

/// Gives a socket at loopback the name, until it closes. Returns 0 or an `errno` value.
int publish_name(Descriptor& listener, const Address& name);

/// Where that socket is, if there is one. Throws if the name is another user's.
std::optional<Address> look_up_name(const Address& name);

/// Has `Address::of_socket` call a connection abstract, until it closes.
void mark_as_abstract(Descriptor& socket);

}  // namespace narrowcast::os
