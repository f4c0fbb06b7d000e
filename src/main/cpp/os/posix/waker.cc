#include <unistd.h>

#include <array>
#include <cerrno>

#include "os/descriptor.h"
#include "os/posix/flags.h"

namespace narrowcast::os {

Waker::Waker() {
  constexpr const char* kAction = "opening a pipe";
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw SystemError(kAction, errno);
  event_ = {with_usual_flags(ends[0]), kAction};
  writer_ = {with_usual_flags(ends[1]), kAction};
}

// A pipe that is full wakes its reader already.
void Waker::wake() const { [[maybe_unused]] const ssize_t written = write(writer_.get(), "!", 1); }

void Waker::reset() const {
  std::array<char, 512> wakes;
  while (read(event_.get(), wakes.data(), wakes.size()) == static_cast<ssize_t>(wakes.size()))
    continue;
}

}  // namespace narrowcast::os
