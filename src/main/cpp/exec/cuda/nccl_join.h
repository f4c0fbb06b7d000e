#pragma once

#include "exec/cuda/gpu_topology.h"
// After CUDA's headers, which it borrows a name from.
#include "base/nccl_library.h"

namespace narrowcast::cuda {

/// Makes a communicator of NCCL on the current device. Every rank calls it, and it returns or
/// throws on all.
///
/// NCCL waits for ever for a rank that has died or has failed to join, and nothing can interrupt
/// it. So it waits on a thread of its own, which is left behind in that case.
ncclComm_t join_nccl(const NcclLibrary& nccl, const ncclUniqueId& id,
                     collective::Ranks& communicator, const ncast_caller& caller);

}  // namespace narrowcast::cuda
