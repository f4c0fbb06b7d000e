#include "nccl/errors.h"

#include <array>
#include <cstdio>
#include <mutex>
#include <new>

#include "base/log.h"

namespace narrowcast::nccl {
namespace {

// Fixed buffers, so that reporting a lack of memory needs none.
using Text = std::array<char, 2048>;

std::mutex latest_mutex;
Text latest;

ncclResult_t result_of(ncast_status status) {
  switch (status) {
    case NCAST_INVALID_ARGUMENT:
      return ncclInvalidArgument;
    case NCAST_UNSUPPORTED:
    case NCAST_INVALID_STATE:
      return ncclInvalidUsage;
    case NCAST_OUT_OF_MEMORY:
      return ncclSystemError;
    case NCAST_DEVICE_FAILED:
      return ncclUnhandledCudaError;
    case NCAST_COLLECTIVE_FAILED:
      return ncclRemoteError;
    default:
      return ncclInternalError;
  }
}

}  // namespace

ncclResult_t report_current_exception(const char* function, int rank) noexcept {
  const auto report = [&](ncclResult_t result, const char* cause) {
    try {
      const std::lock_guard lock(latest_mutex);
      std::snprintf(latest.data(), latest.size(), "narrowcast: %s: %s", function, cause);
      NARROWCAST_LOG(kError, kNccl, rank) << function << ": " << cause;
    } catch (const std::exception&) {
      return ncclSystemError;
    }
    return result;
  };
  try {
    throw;
  } catch (const RealError& error) {
    return report(error.result(), error.what());
  } catch (const Error& error) {
    return report(result_of(error.status()), error.what());
  } catch (const std::exception& error) {
    // Memory or threads ran out.
    return report(ncclSystemError, error.what());
  } catch (...) {
    return report(ncclInternalError, "an unknown C++ exception was thrown");
  }
}

const char* last_error() noexcept {
  thread_local Text copy;
  const std::lock_guard lock(latest_mutex);
  copy = latest;
  return copy.data();
}

}  // namespace narrowcast::nccl
