#include "os/descriptor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "os/system_sockets.h"

namespace narrowcast::os {

int last_error() { return errno; }

std::string describe_error(int code) { return std::generic_category().message(code); }

std::optional<int64_t> descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(limit.rlim_cur);
}

void close_descriptor(int number) { close(number); }

bool wait_for(Event* events, size_t count, int milliseconds) {
  return poll(events, count, milliseconds) > 0;
}

}  // namespace narrowcast::os
