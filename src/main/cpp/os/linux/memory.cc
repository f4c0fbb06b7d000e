#include "os/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "os/linux/cgroup.h"

namespace narrowcast::os {

int64_t memory_limit() {
  const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(machine, cgroup::memory_bytes().value_or(machine));
}

std::optional<int64_t> resident_bytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

void trim_heap() { malloc_trim(0); }

void prefer_huge_pages(void* start, int64_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }

}  // namespace narrowcast::os
