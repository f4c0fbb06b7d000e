#pragma once

#include <memory>

#include "nccl/comm.h"
#include "nccl/errors.h"

/// An ncclComm_t is a number that is never used twice, not an address. So a stale one is an error,
/// and a communicator outlives an abort until the calls in progress on it have returned.
namespace narrowcast::nccl {

/// A handle that `register_comm` will give a meaning. A group hands it out before the ranks have
/// met.
ncclComm_t new_handle();

void register_comm(ncclComm_t handle, std::shared_ptr<Comm> comm);

/// Throws NCAST_INVALID_ARGUMENT unless the handle is registered.
std::shared_ptr<Comm> find_comm(ncclComm_t handle);

/// Ends a handle. Returns null if it was not registered.
std::shared_ptr<Comm> unregister_comm(ncclComm_t handle);

/// Runs the body of an exported function that takes a communicator.
template <class Body>
ncclResult_t guard(const char* function, ncclComm_t handle, const Body& body) noexcept {
  int rank = -1;
  try {
    const std::shared_ptr<Comm> comm = find_comm(handle);
    rank = comm->rank();
    body(comm);
    return ncclSuccess;
  } catch (...) {
    return report_current_exception(function, rank);
  }
}

}  // namespace narrowcast::nccl
