#pragma once

#include <memory>
#include <vector>

#include "nccl/comm.h"

namespace narrowcast::nccl {

/// One communicator's calls in a group.
struct Batch {
  std::shared_ptr<Comm> comm;
  std::vector<Call> calls;
};

/// Runs every batch, and throws the failure of one that failed.
///
/// The calling thread runs them in turn if each only queues work on a GPU. A batch that waits on
/// the host may be waiting for another, so those run side by side, on their communicators' workers.
void run_batches(const std::vector<Batch>& batches);

}  // namespace narrowcast::nccl
