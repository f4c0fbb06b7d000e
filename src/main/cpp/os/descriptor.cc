#include "os/descriptor.h"

#include <algorithm>
#include <cerrno>

#include "os/system_sockets.h"

namespace narrowcast::os {

std::string in_seconds(Clock::duration duration) {
  const auto rounded = std::chrono::round<std::chrono::milliseconds>(duration);
  return text(std::chrono::duration<double>(rounded).count(), " s");
}

SystemError::SystemError(const std::string& action, int code)
    : Error(NCAST_COLLECTIVE_FAILED,
            text(action, action.empty() ? "" : ": ", describe_error(code))),
      code_(code) {}

std::string SystemError::with_need(const std::string& need) const {
  const std::optional<int64_t> limit = descriptor_limit();
  if (code_ != EMFILE || !limit) return what();
  return text(what(), ". ", need, ", and this process may hold ", *limit,
              " for all its ranks and files. Raise that with ulimit -n, or run fewer ranks in it");
}

Descriptor::Descriptor(int result, const char* action) : number_(result) {
  if (result >= 0) return;
  const int code = last_error();
  throw SystemError(action, code);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  Descriptor old(std::move(*this));
  number_ = std::exchange(other.number_, -1);
  close_ = std::move(other.close_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ < 0) return;
  if (close_) {
    close_(number_);
  } else {
    close_descriptor(number_);
  }
}

bool Deadline::nap(Event* events, size_t count, Clock::duration longest) const {
  if (check) check();
  const auto length = std::clamp(time - Clock::now(), Clock::duration::zero(), longest);
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(length).count();
  return wait_for(events, count, static_cast<int>(milliseconds));
}

void Deadline::await(const Descriptor& socket, short event) const {
  Event wanted{socket.get(), event, 0};
  while (!nap(&wanted, 1)) {
    if (has_passed()) throw SystemError("", ETIMEDOUT);
  }
}

}  // namespace narrowcast::os
