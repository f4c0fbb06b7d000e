#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "exec/cuda/gpu_topology.h"
#include "exec/cuda/window.h"

namespace narrowcast::cuda {

/// Maps another process's allocation until the result is dropped. The device is current.
std::shared_ptr<std::byte> map_allocation(int device, const cudaIpcMemHandle_t& handle);

/// The windows of ranks on one host: by peer access within a process, and by CUDA IPC between
/// processes.
class Peers {
 public:
  /// Every rank calls it, with its device current. Throws on all if any cannot reach another.
  Peers(collective::Ranks& communicator, const GpuTopology& topology, const ncast_caller& caller);

  const DeviceComm& comm() const { return comm_; }

  // Any thread may call these.

  /// Ends the kernels' waits that can no longer succeed.
  void pass_on(const net::Control& control) const;

  /// Why a kernel gave up, if one did. It is null while none has.
  const Status* fault() const;

 private:
  struct Offer {
    std::byte* address;
    cudaIpcMemHandle_t handle;
  };

  Offer create_window(const GpuTopology& topology);
  void reach(const GpuTopology& topology, int peer, const Offer& offer);

  /// A window lasts until the last rank of this process that may write to it has closed.
  std::vector<std::shared_ptr<std::byte>> windows_;
  std::shared_ptr<Status> status_;
  DeviceComm comm_{};
};

}  // namespace narrowcast::cuda
