#pragma once

#include <vector>

#include "nccl/call.h"
#include "nccl/settings.h"

namespace narrowcast::nccl {

/// Collectives that the core is given together, so that small ones can share a launch.
using Series = std::vector<const Call*>;

/// Cuts the shim's collectives among `calls` into series, in order. The calls of one have the same
/// device, stream and limit on blocks.
std::vector<Series> series_of(const std::vector<Call>& calls);

/// Stops at the first call that fails. Those before it have been queued.
void run_series(ncast_comm* core, const Series& series, const Settings& settings);

}  // namespace narrowcast::nccl
