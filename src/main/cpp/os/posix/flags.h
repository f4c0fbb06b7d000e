#pragma once

#include <fcntl.h>

namespace narrowcast::os {

/// Keeps a new descriptor from blocking, and from passing to other programs. Returns it, even if it
/// is the negative result of a call that failed.
inline int with_usual_flags(int descriptor) {
  if (descriptor < 0) return descriptor;
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
  return descriptor;
}

}  // namespace narrowcast::os
