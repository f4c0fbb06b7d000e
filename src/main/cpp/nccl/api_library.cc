// NCCL's functions that take no communicator: the version, errors and memory.

#include <limits>
#include <map>
#include <mutex>

#include "narrowcast.h"
#include "nccl/driver.h"
#include "nccl/errors.h"
#include "nccl/real.h"

using namespace narrowcast;
using namespace narrowcast::nccl;

namespace {

std::mutex allocations_mutex;

std::map<void*, ncast_buffer>& allocations() {
  static auto* const all = new std::map<void*, ncast_buffer>;
  return *all;
}

/// Real NCCL's windows take only its own kind of memory.
bool real_nccl_allocates() { return real::is_named() && driver::device_count() > 0; }

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
  return guard(__func__,
               [&] { required(version, "the place for the version") = NARROWCAST_NCCL_VERSION; });
}

const char* ncclGetErrorString(ncclResult_t result) {
  if (result == NARROWCAST_NCCL_SHIM_CODE) return NARROWCAST_NCCL_SHIM_NAME;
  switch (result) {
    case ncclSuccess:
      return "success";
    case ncclUnhandledCudaError:
      return "CUDA failed (ncclGetLastError says how)";
    case ncclSystemError:
      return "the system refused a resource (ncclGetLastError says which)";
    case ncclInternalError:
      return "the library failed (ncclGetLastError says how)";
    case ncclInvalidArgument:
      return "an argument is invalid (ncclGetLastError says which)";
    case ncclInvalidUsage:
      return "the call cannot be made (ncclGetLastError says why)";
    case ncclRemoteError:
      return "a rank failed, left or disagreed (ncclGetLastError says which)";
    case ncclInProgress:
      return "still in progress";
    case ncclTimeout:
      return "real NCCL timed out";
    default:
      return "not a known result";
  }
}

const char* ncclGetLastError(ncclComm_t) { return last_error(); }

void ncclResetDebugInit() {
  guard(__func__, [] {
    if (!real::is_named()) return;
    NARROWCAST_REAL(ncclResetDebugInit)();
  });
}

void ncclResetDebugInitInternal() { ncclResetDebugInit(); }

ncclResult_t ncclMemAlloc(void** data, size_t bytes) {
  return guard(__func__, [&] {
    required(data, "the place for the address") = nullptr;
    if (real_nccl_allocates()) return NARROWCAST_CALL_REAL(ncclMemAlloc, data, bytes);
    if (bytes > std::numeric_limits<int64_t>::max()) {
      fail(NCAST_INVALID_ARGUMENT, "no memory has ", bytes, " bytes");
    }
    if (bytes == 0) return;
    ncast_buffer buffer{nullptr, static_cast<int64_t>(bytes), NCAST_UINT8,
                        driver::current_device()};
    check(ncast_allocate(&buffer, nullptr));
    const std::lock_guard lock(allocations_mutex);
    allocations()[buffer.data] = buffer;
    *data = buffer.data;
  });
}

ncclResult_t ncclMemFree(void* data) {
  return guard(__func__, [&] {
    if (data == nullptr) return;
    if (real_nccl_allocates()) return NARROWCAST_CALL_REAL(ncclMemFree, data);
    std::unique_lock lock(allocations_mutex);
    const auto entry = allocations().extract(data);
    lock.unlock();
    if (!entry)
      fail(NCAST_INVALID_ARGUMENT, data, " is not from ncclMemAlloc, or is freed already");
    check(ncast_free(&entry.mapped()));
  });
}
