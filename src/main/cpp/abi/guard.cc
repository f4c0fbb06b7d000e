#include "abi/guard.h"

#include <algorithm>
#include <cstdio>
#include <new>

#include "narrowcast/collective.h"
#include "net/failure.h"

namespace narrowcast::abi {
namespace {

// A fixed buffer, so that reporting a lack of memory needs none.
thread_local char last_error[2048];
thread_local std::vector<int> last_failed_ranks;

ncast_status report(ncast_status status, const char* message) noexcept {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

}  // namespace

ncast_status report_current_exception() noexcept {
  last_failed_ranks.clear();
  try {
    throw;
  } catch (net::Failure& failure) {
    last_failed_ranks = failure.take_ranks();
    return report(failure.status(), failure.what());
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

int32_t ncast_last_failed_ranks(int32_t* ranks, int32_t room) {
  const std::vector<int>& failed = narrowcast::abi::last_failed_ranks;
  const auto count = static_cast<int32_t>(failed.size());
  if (ranks != nullptr) std::copy_n(failed.begin(), std::clamp(room, 0, count), ranks);
  return count;
}
