#include "os/unix/segment.h"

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

int segment_mapping_flags() { return MAP_SHARED | MAP_POPULATE; }

}  // namespace narrowcast::os
