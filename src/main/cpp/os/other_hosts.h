#pragma once

#include "os/address.h"
#include "os/descriptor.h"

/// Ranks on other hosts, and their signs of life. Only Linux has such ranks.
namespace narrowcast::os {

inline constexpr const char* kOnlyLinuxSpansHosts =
    "on Windows and macOS all ranks must be on one machine, and a job that spans hosts needs Linux";

bool reaches_other_hosts();

/// Whether a rank may be there: anywhere, or else at one of this machine's own addresses.
bool is_within_reach(const Address& address);

/// Has the kernel ask the other end of an idle TCP connection for a sign of life at this interval.
/// That end's kernel answers, however busy its process is.
void keep_probing(const Descriptor& socket, std::chrono::seconds interval);

/// How long ago the other end of a TCP connection last acknowledged anything.
Clock::duration silence_of(const Descriptor& socket);

/// Whether the other end of a TCP connection has closed it. A reset, which anything on the way may
/// send, does not count.
bool was_closed_in_order(const Descriptor& socket);

}  // namespace narrowcast::os
