#include "os/segment.h"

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

std::shared_ptr<std::byte> map_segment(const Descriptor& segment, size_t bytes) {
  constexpr const char* kAction = "mapping shared memory";
  struct stat file = {};
  if (fstat(segment.get(), &file) != 0 || static_cast<size_t>(file.st_size) < bytes) {
    throw SystemError(kAction, EPROTO);
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment.get(), 0);
  if (memory == MAP_FAILED) throw SystemError(kAction, errno);
  return {static_cast<std::byte*>(memory), [bytes](std::byte* spent) { munmap(spent, bytes); }};
}

}  // namespace narrowcast::os
