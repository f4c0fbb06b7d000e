#include "os/memory.h"

#include <sys/mman.h>

#include <cstdlib>

namespace narrowcast::os {

void* allocate_aligned(int64_t alignment, int64_t bytes) {
  return std::aligned_alloc(alignment, bytes);
}

void free_aligned(void* data) { std::free(data); }

void* map_pages(int64_t bytes) {
  void* mapped =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto lead = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(mapped) % kHugePage);
  char* start = static_cast<char*>(mapped) + lead;
  if (lead != 0) munmap(mapped, lead);
  munmap(start + bytes, kHugePage - lead);
  return start;
}

void unmap_pages(void* start, int64_t bytes) { munmap(start, bytes); }

}  // namespace narrowcast::os
