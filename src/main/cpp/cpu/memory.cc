#include "cpu/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "cpu/cgroup.h"

namespace narrowcast::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kSmallestMapping = 2 * kHugePage;

// Large tensors start at different offsets into their first huge page. Otherwise the same element
// of each input of a reduction would compete for one cache set. Offsets within a page that differ
// by less than this would make copies on AMD's CPUs three times slower.
constexpr int64_t kOffsetStep = 4096 + 1024;
constexpr int64_t kOffsets = 64;

/// Reading what the process holds takes microseconds, so it is done once for this many new bytes.
constexpr int64_t kBytesBetweenLooks = 8 << 20;

std::atomic<int64_t> live_bytes{0};
std::atomic<int64_t> bytes_since_look{0};
std::atomic<uint32_t> mappings_made{0};

int64_t memory_limit() {
  const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(machine, cgroup::memory_bytes().value_or(machine));
}

/// The process's resident memory, less the mapped files, which Linux can drop.
int64_t process_bytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

/// Tensors share the limit with the rest of the process, such as a JVM's heap, which would be
/// killed before tensors alone reached it.
bool process_has_room(int64_t bytes, int64_t limit) {
  if ((bytes_since_look += bytes) < kBytesBetweenLooks) return true;
  // For the bytes until the next look, and for page tables and the kernel's other needs.
  const int64_t usable = limit - kBytesBetweenLooks - limit / 64;
  if (process_bytes() + bytes > usable) {
    malloc_trim(0);  // Small tensors that were freed may still be resident.
    if (process_bytes() + bytes > usable) return false;
  }
  bytes_since_look = 0;
  return true;
}

int64_t round_up(int64_t bytes, int64_t unit) { return (bytes + unit - 1) / unit * unit; }

int64_t offset_in_huge_page(const void* data) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(data) % kHugePage);
}

void* map_huge_pages(int64_t bytes) {
  const int64_t offset = mappings_made++ % kOffsets * kOffsetStep;
  const int64_t length = round_up(offset + bytes, kHugePage);
  void* mapped =
      mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const int64_t lead = (kHugePage - offset_in_huge_page(mapped)) % kHugePage;
  char* start = static_cast<char*>(mapped) + lead;
  if (lead != 0) munmap(mapped, lead);
  munmap(start + length, kHugePage - lead);
  // The last page stays small unless it is full, so that little is wasted.
  madvise(start, (offset + bytes) / kHugePage * kHugePage, MADV_HUGEPAGE);
  return start + offset;
}

void* allocate_from_heap(int64_t bytes) {
  void* data = std::aligned_alloc(kCacheLine, round_up(std::max<int64_t>(bytes, 1), kCacheLine));
  return data == nullptr ? nullptr : std::memset(data, 0, bytes);
}

}  // namespace

void* allocate(int64_t bytes) {
  static const int64_t limit = memory_limit();
  const int64_t live = live_bytes;
  void* data = nullptr;
  if (bytes <= limit - live && process_has_room(bytes, limit)) {
    data = bytes >= kSmallestMapping ? map_huge_pages(bytes) : allocate_from_heap(bytes);
  }
  if (data == nullptr) {
    fail(NCAST_OUT_OF_MEMORY, "too little memory for ", bytes,
         " bytes on the cpu: open tensors hold ", live, " bytes, the process has ", process_bytes(),
         " in use, and the machine or container has ", limit);
  }
  live_bytes += bytes;
  return data;
}

void release(void* data, int64_t bytes) {
  live_bytes -= bytes;
  if (bytes < kSmallestMapping) return std::free(data);
  const int64_t offset = offset_in_huge_page(data);
  munmap(static_cast<char*>(data) - offset, round_up(offset + bytes, kHugePage));
}

}  // namespace narrowcast::cpu
