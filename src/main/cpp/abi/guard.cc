#include "abi/guard.h"

#include <cstdio>
#include <new>

#include "base/error.h"

namespace narrowcast::abi {
namespace {

// A fixed buffer, so that reporting a lack of memory needs none.
thread_local char last_error[2048];

ncast_status report(ncast_status status, const char* message) noexcept {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

}  // namespace

ncast_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(NCAST_OUT_OF_MEMORY, "too little memory for the library's own use");
  } catch (const std::exception& error) {
    return report(NCAST_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(NCAST_INTERNAL_ERROR, "an unknown C++ exception was thrown");
  }
}

}  // namespace narrowcast::abi

const char* ncast_last_error() { return narrowcast::abi::last_error; }
