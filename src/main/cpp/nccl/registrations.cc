#include "nccl/registrations.h"

#include <utility>

#include "nccl/errors.h"

namespace narrowcast::nccl {
namespace {

[[noreturn]] void refuse(void* handle) {
  fail(NCAST_INVALID_STATE, handle, " is not registered with this communicator");
}

}  // namespace

void* Registrations::add(const Entry& entry, bool is_window) {
  auto kept = std::make_unique<Entry>(entry);
  void* const handle = is_window && entry.real != nullptr ? entry.real : kept.get();
  const std::lock_guard lock(mutex_);
  entries_.emplace(handle, std::move(kept));
  return handle;
}

Registrations::Entry Registrations::find(void* handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(handle);
  if (found == entries_.end()) refuse(handle);
  return *found->second;
}

Registrations::Entry Registrations::remove(void* handle) {
  const std::lock_guard lock(mutex_);
  const auto removed = entries_.extract(handle);
  if (!removed) refuse(handle);
  return *removed.mapped();
}

}  // namespace narrowcast::nccl
