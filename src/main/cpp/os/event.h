#pragma once

#include <poll.h>

#include <cstddef>

namespace narrowcast::os {

/// What to wait for: a descriptor, the wanted `events`, and the `revents` that came. A negative
/// descriptor is ignored.
using Event = pollfd;

inline constexpr short kReadable = POLLIN;
inline constexpr short kWritable = POLLOUT;

/// Waits for one of the events, and returns whether one came.
bool wait_for(Event* events, size_t count, int milliseconds);

inline bool has_come(Event event) { return wait_for(&event, 1, 0); }

}  // namespace narrowcast::os
