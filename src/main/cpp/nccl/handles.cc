#include "nccl/handles.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <utility>

namespace narrowcast::nccl {
namespace {

std::mutex registered_mutex;

/// Never destroyed: other threads may still call while the process exits.
std::map<ncclComm_t, std::shared_ptr<Slot>>& registered() {
  static auto* const all = new std::map<ncclComm_t, std::shared_ptr<Slot>>;
  return *all;
}

ncclComm_t new_handle() {
  // Far from small numbers and aligned, as callers expect of a pointer.
  static std::atomic<uintptr_t> next{uintptr_t{NARROWCAST_NCCL_SHIM_CODE} << 32};
  return reinterpret_cast<ncclComm_t>(next.fetch_add(alignof(std::max_align_t)));
}

[[noreturn]] void refuse(ncclComm_t handle) {
  fail(NCAST_INVALID_ARGUMENT, "the communicator ", handle, " is not open: it was destroyed or ",
       "aborted, it failed to open, or the group that opens it has not ended");
}

}  // namespace

Slot::Slot() : handle_(new_handle()) {}

std::shared_ptr<Comm> Slot::comm() {
  std::unique_lock lock(mutex_);
  settled_.wait(lock, [this] { return background_tasks_ == 0; });
  return outcome();
}

std::shared_ptr<Comm> Slot::comm_if_settled() {
  const std::lock_guard lock(mutex_);
  return background_tasks_ == 0 ? outcome() : nullptr;
}

std::shared_ptr<Comm> Slot::outcome() const {
  if (failure_) std::rethrow_exception(failure_);
  if (!comm_) refuse(handle_);
  return comm_;
}

std::shared_ptr<Comm> Slot::comm_if_open() {
  const std::lock_guard lock(mutex_);
  return comm_;
}

void Slot::fill(std::shared_ptr<Comm> comm) {
  const std::lock_guard lock(mutex_);
  if (cancellation_.is_cancelled()) refuse(handle_);
  comm_ = std::move(comm);
}

std::shared_ptr<Comm> Slot::take() {
  // Cancelling ends every wait but real NCCL's own, for a rank that dies while it starts.
  constexpr std::chrono::seconds kLongestWait{5};
  std::unique_lock lock(mutex_);
  settled_.wait_for(lock, kLongestWait, [this] { return background_tasks_ == 0; });
  return std::exchange(comm_, nullptr);
}

void Slot::begin_background_work() {
  const std::lock_guard lock(mutex_);
  ++background_tasks_;
}

void Slot::end_background_work() {
  const std::lock_guard lock(mutex_);
  --background_tasks_;
  settled_.notify_all();
}

void Slot::record_failure(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  failure_ = std::move(failure);
}

bool Slot::has_failed() {
  std::unique_lock lock(mutex_);
  settled_.wait(lock, [this] { return background_tasks_ == 0; });
  return failure_ != nullptr;
}

void register_slot(std::shared_ptr<Slot> slot) {
  ncclComm_t handle = slot->handle();
  const std::lock_guard lock(registered_mutex);
  registered().emplace(handle, std::move(slot));
}

std::shared_ptr<Slot> find_slot(ncclComm_t handle) {
  if (handle == nullptr) fail(NCAST_INVALID_ARGUMENT, "the communicator is null");
  const std::lock_guard lock(registered_mutex);
  const auto found = registered().find(handle);
  if (found == registered().end()) refuse(handle);
  return found->second;
}

std::shared_ptr<Slot> unregister_slot(ncclComm_t handle) {
  const std::lock_guard lock(registered_mutex);
  auto entry = registered().extract(handle);
  return entry ? std::move(entry.mapped()) : nullptr;
}

}  // namespace narrowcast::nccl
