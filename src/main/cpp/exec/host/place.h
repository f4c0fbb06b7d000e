#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"
#include "narrowcast/collective.h"

namespace narrowcast::collective {

/// A place in memory that may be the caller's, and may move while it is not pinned.
struct Place {
  const void* start;
  int64_t offset = 0;
  /// If this has a `pin`, that gives the start.
  const ncast_caller* owner = nullptr;
};

/// Holds a place still. It must not live through a wait, which could deadlock a collector.
class Pinned {
 public:
  explicit Pinned(const Place& place)
      : owner_(place.owner != nullptr && place.owner->pin != nullptr ? place.owner : nullptr),
        start_(owner_ != nullptr ? owner_->pin(owner_->context) : const_cast<void*>(place.start)),
        offset_(place.offset) {
    if (owner_ != nullptr && start_ == nullptr) fail(NCAST_OUT_OF_MEMORY, "cannot pin the array");
  }

  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

  ~Pinned() {
    if (owner_ != nullptr && owner_->unpin != nullptr) owner_->unpin(owner_->context, start_);
  }

  std::byte* get() const { return static_cast<std::byte*>(start_) + offset_; }

 private:
  const ncast_caller* owner_;
  void* start_;
  int64_t offset_;
};

}  // namespace narrowcast::collective
