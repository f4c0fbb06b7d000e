#include "os/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

namespace narrowcast::os {

Descriptor create_segment(size_t bytes) {
  constexpr const char* kAction = "creating shared memory";
  Descriptor segment(memfd_create("narrowcast", MFD_CLOEXEC | MFD_ALLOW_SEALING), kAction);
  // Pages that exist and cannot be cut off never raise SIGBUS.
  int code = EINTR;
  while (code == EINTR) code = posix_fallocate(segment.get(), 0, static_cast<off_t>(bytes));
  if (code != 0) throw SystemError(kAction, code);
  if (fchmod(segment.get(), S_IRUSR | S_IWUSR) != 0 ||
      fcntl(segment.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw SystemError(kAction, errno);
  }
  return segment;
}

std::shared_ptr<std::byte> map_segment(const Descriptor& segment, size_t bytes) {
  constexpr const char* kAction = "mapping shared memory";
  struct stat file = {};
  if (fstat(segment.get(), &file) != 0 || static_cast<size_t>(file.st_size) < bytes) {
    throw SystemError(kAction, EPROTO);
  }
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, segment.get(), 0);
  if (memory == MAP_FAILED) throw SystemError(kAction, errno);
  return {static_cast<std::byte*>(memory), [bytes](std::byte* spent) { munmap(spent, bytes); }};
}

}  // namespace narrowcast::os
