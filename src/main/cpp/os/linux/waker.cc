#include <sys/eventfd.h>

#include "os/descriptor.h"

namespace narrowcast::os {

Waker::Waker() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "opening an eventfd") {}

void Waker::wake() const { eventfd_write(event_.get(), 1); }

void Waker::reset() const {
  eventfd_t wakes = 0;
  eventfd_read(event_.get(), &wakes);
}

}  // namespace narrowcast::os
