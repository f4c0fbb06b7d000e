#pragma once

#include "os/segment.h"

/// What `unix/segment.cc` leaves to `linux` and `posix`.
namespace narrowcast::os {

/// For `mmap`.
int segment_mapping_flags();

}  // namespace narrowcast::os
