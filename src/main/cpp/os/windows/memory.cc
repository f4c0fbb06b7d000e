#include "os/memory.h"

#include <malloc.h>

#include "os/windows/win32.h"

namespace narrowcast::os {

int64_t memory_limit() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<int64_t>(status.ullTotalPhys);
}

void* allocate_aligned(int64_t alignment, int64_t bytes) {
  return _aligned_malloc(bytes, alignment);
}

void free_aligned(void* data) { _aligned_free(data); }

void* map_pages(int64_t bytes) {
  // A reservation cannot be cut, but only the part that is committed takes memory.
  void* reserved = VirtualAlloc(nullptr, bytes + kHugePage, MEM_RESERVE, PAGE_NOACCESS);
  if (reserved == nullptr) return nullptr;
  const uintptr_t lead = -reinterpret_cast<uintptr_t>(reserved) % kHugePage;
  void* start =
      VirtualAlloc(static_cast<char*>(reserved) + lead, bytes, MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) VirtualFree(reserved, 0, MEM_RELEASE);
  return start;
}

void unmap_pages(void* start, int64_t /*bytes*/) {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(start, &region, sizeof region);
  VirtualFree(region.AllocationBase, 0, MEM_RELEASE);
}

}  // namespace narrowcast::os
