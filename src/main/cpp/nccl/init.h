#pragma once

#include "nccl/comm.h"

/// How a communicator that has no parent begins.
namespace narrowcast::nccl {

/// Reads the environment, and loads real NCCL if that names one.
Setup read_setup(int device, const ncclConfig_t* config);

/// Returns once all ranks have called it.
Core join(const ncclUniqueId& id, int rank, int size, Cancellation& cancellation);

}  // namespace narrowcast::nccl
