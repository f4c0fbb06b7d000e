#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

#include "base/error.h"
#include "base/nccl_abi.h"

namespace narrowcast::nccl {

/// A failure of real NCCL, whose result the caller gets unchanged. All others are an `Error`.
class RealError : public std::runtime_error {
 public:
  RealError(ncclResult_t result, const std::string& message)
      : std::runtime_error(message), result_(result) {}

  ncclResult_t result() const { return result_; }

 private:
  ncclResult_t result_;
};

/// Throws the C ABI's failure, if there is one.
inline void check(ncast_status status) {
  if (status != NCAST_OK) throw Error(status, ncast_last_error());
}

template <class Value>
Value& required(Value* pointer, const char* role) {
  if (pointer == nullptr) fail(NCAST_INVALID_ARGUMENT, role, " is null");
  return *pointer;
}

/// Keeps and logs the text of the exception in flight, and returns its result.
ncclResult_t report_current_exception(const char* function, int rank) noexcept;

/// The latest failure of any thread, since callers such as PyTorch ask from a watchdog. The text is
/// valid until this thread asks again.
const char* last_error() noexcept;

/// What `body` returns, or success if it returns nothing.
template <class Body, class... Arguments>
ncclResult_t result_of_running(const Body& body, const Arguments&... arguments) {
  if constexpr (std::is_void_v<decltype(body(arguments...))>) {
    body(arguments...);
    return ncclSuccess;
  } else {
    return body(arguments...);
  }
}

/// Runs the body of an exported function, so that no exception crosses into C.
template <class Body>
ncclResult_t guard(const char* function, const Body& body) noexcept {
  try {
    return result_of_running(body);
  } catch (...) {
    return report_current_exception(function, -1);
  }
}

}  // namespace narrowcast::nccl
