#pragma once

#include <functional>
#include <optional>

#include "narrowcast/runtime.h"

/// What the rest of the CUDA backend must know of the collectives that this process has queued.
/// `exec/cuda/work_queue.cc` defines these.
///
/// Freeing memory waits for the whole device. If a rank's kernel is waiting for a call that another
/// thread of this process has yet to make, and that thread frees, neither ever goes on.
namespace narrowcast::cuda {

/// Runs `action`, which may wait for a device, unless that could deadlock. Returns whether it did.
bool try_between_collectives(const std::function<void()>& action);

/// Runs `release` now if it can, and otherwise parks it for a later `release_parked`.
void release_between_collectives(std::function<void()> release);

/// Returns whether nothing is left parked.
bool release_parked();

/// Throws NCAST_COLLECTIVE_FAILED, once, if a collective that was queued on the device has given
/// up. With a stream, only the communicators that last used it count.
void report_failed_collectives(int device, std::optional<ncast_stream> stream);

}  // namespace narrowcast::cuda
