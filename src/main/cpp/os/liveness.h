#pragma once

#include "os/descriptor.h"

/// Signs of life from another host.
namespace narrowcast::os {

/// Has the kernel ask the other end of an idle TCP connection for a sign of life at this interval.
/// That end's kernel answers, however busy its process is.
void keep_probing(const Descriptor& socket, std::chrono::seconds interval);

/// How long ago the other end of a TCP connection last acknowledged anything.
Clock::duration silence_of(const Descriptor& socket);

/// Whether the other end of a TCP connection has closed it. A reset, which anything on the way may
/// send, does not count.
bool was_closed_in_order(const Descriptor& socket);

}  // namespace narrowcast::os
