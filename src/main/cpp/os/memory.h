#pragma once

#include <cstdint>
#include <optional>

namespace narrowcast::os {

inline constexpr int64_t kHugePage = 2 << 20;

/// The machine's memory, or a tighter limit that is set for this process.
int64_t memory_limit();

/// The process's resident memory, less the mapped files, which can be dropped. Only Linux is asked,
/// since only it kills a process that holds too much: the others swap, or refuse the allocation.
std::optional<int64_t> resident_bytes();

/// Gives freed memory of the heap back to the system.
void trim_heap();

/// `bytes` is a multiple of `alignment`. Returns null if there is too little.
void* allocate_aligned(int64_t alignment, int64_t bytes);
void free_aligned(void* data);

/// Returns zeroed memory that starts at a multiple of `kHugePage`, which `bytes` is too; or null.
void* map_pages(int64_t bytes);
void unmap_pages(void* start, int64_t bytes);

/// A hint for such memory.
void prefer_huge_pages(void* start, int64_t bytes);

}  // namespace narrowcast::os
