#include "nccl/handles.h"

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

namespace narrowcast::nccl {
namespace {

std::mutex registered_mutex;

/// Never destroyed: other threads may still call while the process exits.
std::map<ncclComm_t, std::shared_ptr<Comm>>& registered() {
  static auto* const all = new std::map<ncclComm_t, std::shared_ptr<Comm>>;
  return *all;
}

}  // namespace

ncclComm_t new_handle() {
  // Far from small numbers and aligned, as callers expect of a pointer.
  static std::atomic<uintptr_t> next{uintptr_t{NARROWCAST_NCCL_SHIM_CODE} << 32};
  return reinterpret_cast<ncclComm_t>(next.fetch_add(alignof(std::max_align_t)));
}

void register_comm(ncclComm_t handle, std::shared_ptr<Comm> comm) {
  const std::lock_guard lock(registered_mutex);
  registered().emplace(handle, std::move(comm));
}

std::shared_ptr<Comm> find_comm(ncclComm_t handle) {
  if (handle == nullptr) fail(NCAST_INVALID_ARGUMENT, "the communicator is null");
  const std::lock_guard lock(registered_mutex);
  const auto found = registered().find(handle);
  if (found == registered().end()) {
    fail(NCAST_INVALID_ARGUMENT, "the communicator ", handle, " is not open: it was destroyed or ",
         "aborted, it failed to open, or the group that opens it has not ended");
  }
  return found->second;
}

std::shared_ptr<Comm> unregister_comm(ncclComm_t handle) {
  const std::lock_guard lock(registered_mutex);
  auto entry = registered().extract(handle);
  return entry ? std::move(entry.mapped()) : nullptr;
}

}  // namespace narrowcast::nccl
