#include "os/unix/segment.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

namespace narrowcast::os {

std::shared_ptr<std::byte> map_segment(const Descriptor& segment, size_t bytes) {
  constexpr const char* kAction = "mapping shared memory";
  struct stat file = {};
  if (fstat(segment.get(), &file) != 0 || static_cast<size_t>(file.st_size) < bytes) {
    throw SystemError(kAction, EPROTO);
  }
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, segment_mapping_flags(), segment.get(), 0);
  if (memory == MAP_FAILED) throw SystemError(kAction, errno);
  return {static_cast<std::byte*>(memory), [bytes](std::byte* spent) { munmap(spent, bytes); }};
}

}  // namespace narrowcast::os
