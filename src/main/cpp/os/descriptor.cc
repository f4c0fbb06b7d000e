#include "os/descriptor.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace narrowcast::os {

std::string in_seconds(Clock::duration duration) {
  const auto rounded = std::chrono::round<std::chrono::milliseconds>(duration);
  return text(std::chrono::duration<double>(rounded).count(), " s");
}

SystemError::SystemError(const std::string& action, int code)
    : Error(NCAST_COLLECTIVE_FAILED,
            text(action, action.empty() ? "" : ": ", std::generic_category().message(code))),
      code_(code) {}

std::string SystemError::with_need(const std::string& need) const {
  if (code_ != EMFILE) return what();
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return text(what(), ". ", need, ", and this process may hold ", limit.rlim_cur,
              " for all its ranks and files. Raise that with ulimit -n, or run fewer ranks in it");
}

Descriptor::Descriptor(int result, const char* action) : number_(result) {
  if (result >= 0) return;
  const int code = errno;
  throw SystemError(action, code);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  Descriptor old(std::move(*this));
  number_ = std::exchange(other.number_, -1);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Waker::Waker() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "opening an eventfd") {}

void Waker::wake() const { eventfd_write(event_.get(), 1); }

void Waker::reset() const {
  eventfd_t wakes = 0;
  eventfd_read(event_.get(), &wakes);
}

bool Deadline::nap(pollfd* events, size_t count, Clock::duration longest) const {
  if (check) check();
  const auto length = std::clamp(time - Clock::now(), Clock::duration::zero(), longest);
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(length).count();
  return poll(events, count, static_cast<int>(milliseconds)) > 0;
}

void Deadline::await(const Descriptor& socket, short event) const {
  pollfd wanted{socket.get(), event, 0};
  while (!nap(&wanted, 1)) {
    if (has_passed()) throw SystemError("", ETIMEDOUT);
  }
}

}  // namespace narrowcast::os
