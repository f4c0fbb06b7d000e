#pragma once

#include <cstdint>

namespace narrowcast::cpu {

/// Returns zeroed memory aligned to a cache line.
///
/// Linux hands out more than it has and kills the process that touches it, so this throws
/// NCAST_OUT_OF_MEMORY once the live allocations, or all that the process holds, would pass the
/// machine's memory or the limit of the process's cgroup.
void* allocate(int64_t bytes);

void release(void* data, int64_t bytes);

}  // namespace narrowcast::cpu
