#include "os/unix/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "os/identity.h"

namespace narrowcast::os {

Descriptor create_segment(size_t bytes) {
  constexpr const char* kAction = "creating shared memory";
  constexpr size_t kLongestName = 31;  // On macOS.
  const std::string name = ("/ncast-" + to_hex(random_nonce())).substr(0, kLongestName);
  Descriptor segment(shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR), kAction);
  shm_unlink(name.c_str());
  if (ftruncate(segment.get(), static_cast<off_t>(bytes)) != 0) throw SystemError(kAction, errno);
  return segment;
}

int segment_mapping_flags() { return MAP_SHARED; }

}  // namespace narrowcast::os
