#pragma once

#if !defined(_WIN32)
#include <poll.h>
#endif

#include <cstddef>

namespace narrowcast::os {

/// What to wait for: a descriptor, the wanted `events`, and the `revents` that came. A negative
/// descriptor is ignored.
#if defined(_WIN32)
// Not Winsock's own, whose header would bring its macros to every file.
struct Event {
  int fd;
  short events;
  short revents;
};

inline constexpr short kReadable = 0x100;
inline constexpr short kWritable = 0x10;
#else
using Event = pollfd;

inline constexpr short kReadable = POLLIN;
inline constexpr short kWritable = POLLOUT;
#endif

/// Waits for one of the events, and returns whether one came.
bool wait_for(Event* events, size_t count, int milliseconds);

inline bool has_come(Event event) { return wait_for(&event, 1, 0); }

}  // namespace narrowcast::os
