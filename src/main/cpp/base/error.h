#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "narrowcast/runtime.h"

namespace narrowcast {

/// The core's one exception. The ABI turns it into its status and `ncast_last_error`'s text.
class Error : public std::runtime_error {
 public:
  Error(ncast_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  ncast_status status() const { return status_; }

 private:
  ncast_status status_;
};

/// Joins anything that can be streamed.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ncast_status status, const Parts&... parts) {
  throw Error(status, text(parts...));
}

}  // namespace narrowcast
