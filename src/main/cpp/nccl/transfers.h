#pragma once

#include <vector>

#include "nccl/call.h"

namespace narrowcast::nccl {

/// Runs together those of the calls that are the shim's sends and receives on `device`.
///
/// Their buffers may overlap. A send then carries what its buffer held before the group, and of two
/// receives the later one's data stays.
void run_transfers(ncast_comm* core, const std::vector<Call>& calls, int device);

}  // namespace narrowcast::nccl
