#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>

#include "nccl/cancellation.h"
#include "nccl/comm.h"
#include "nccl/errors.h"

/// An ncclComm_t is a number that is never used twice, not an address. So a stale one is an error,
/// and a communicator outlives an abort until the calls in progress on it have returned.
namespace narrowcast::nccl {

/// What a handle names, from before its ranks have met. Any thread may call any method.
class Slot {
 public:
  Slot();

  ncclComm_t handle() const { return handle_; }
  Cancellation& cancellation() { return cancellation_; }

  /// Waits for the background work, and throws its failure or that the slot is empty.
  std::shared_ptr<Comm> comm();

  /// The same, but returns null instead of waiting.
  std::shared_ptr<Comm> comm_if_settled();

  /// Never waits, and returns null if the slot is empty.
  std::shared_ptr<Comm> comm_if_open();

  /// Throws if the opening was cancelled.
  void fill(std::shared_ptr<Comm> comm);

  /// Empties the slot, once the background work has ended or has had some seconds to.
  std::shared_ptr<Comm> take();

  // For the calls of a communicator that does not block.
  void begin_background_work();
  void end_background_work();
  void record_failure(std::exception_ptr failure);

  /// Waits for the background work, and returns whether it failed.
  bool has_failed();

 private:
  /// Requires the lock, and no background work.
  std::shared_ptr<Comm> outcome() const;

  ncclComm_t handle_;
  Cancellation cancellation_;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::shared_ptr<Comm> comm_;
  int background_tasks_ = 0;
  std::exception_ptr failure_;
};

void register_slot(std::shared_ptr<Slot> slot);

/// Throws NCAST_INVALID_ARGUMENT unless the handle is registered.
std::shared_ptr<Slot> find_slot(ncclComm_t handle);

inline std::shared_ptr<Comm> find_comm(ncclComm_t handle) { return find_slot(handle)->comm(); }

/// Ends a handle. Returns null if it was not registered.
std::shared_ptr<Slot> unregister_slot(ncclComm_t handle);

/// Runs the body of an exported function that takes a communicator.
template <class Body>
ncclResult_t guard(const char* function, ncclComm_t handle, const Body& body) noexcept {
  int rank = -1;
  try {
    const std::shared_ptr<Comm> comm = find_comm(handle);
    rank = comm->rank();
    return result_of_running(body, comm);
  } catch (...) {
    return report_current_exception(function, rank);
  }
}

}  // namespace narrowcast::nccl
