#include "exec/cuda/peers.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace narrowcast::cuda {
namespace {

/// The windows that this process's ranks are offering each other.
class LocalWindows {
 public:
  void add(const std::shared_ptr<std::byte>& window) {
    const std::lock_guard lock(mutex_);
    for (auto entry = windows_.begin(); entry != windows_.end();) {
      entry = entry->second.expired() ? windows_.erase(entry) : std::next(entry);
    }
    windows_[window.get()] = window;
  }

  std::shared_ptr<std::byte> find(std::byte* address) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<std::byte> window = windows_[address].lock();
    if (!window) fail(NCAST_DEVICE_FAILED, "a peer has already closed its communicator");
    return window;
  }

 private:
  std::mutex mutex_;
  std::map<std::byte*, std::weak_ptr<std::byte>> windows_;
};

LocalWindows& local_windows() {
  static auto* const only = new LocalWindows;
  return *only;
}

DeviceComm plan_device_comm(const GpuTopology& topology, os::Clock::duration timeout) {
  constexpr int kPage = 4096;
  constexpr int kLongestPiece = 64 << 10;
  DeviceComm comm{};
  comm.timeout_nanoseconds = std::chrono::nanoseconds(timeout).count();
  comm.rank = topology.rank;
  comm.size = topology.size();
  comm.blocks = topology.blocks_for_each();
  if (comm.blocks == 0) fail(NCAST_UNSUPPORTED, "more ranks share a GPU than it can run together");
  comm.slot_bytes = sizeof Window::scratch / (4 * comm.blocks * comm.size) / kPage * kPage;
  comm.pipes = std::clamp(comm.blocks / std::max(2 * (comm.size - 1), 1), 1, kMostPipes);
  comm.pipe_slot_bytes = std::min<int>(
      sizeof Window::pipe_data / (2 * comm.pipes * comm.size) / kPage * kPage, kLongestPiece);
  return comm;
}

}  // namespace

std::shared_ptr<std::byte> map_allocation(int device, const cudaIpcMemHandle_t& handle) {
  void* mapped = nullptr;
  check(cudaIpcOpenMemHandle(&mapped, handle, cudaIpcMemLazyEnablePeerAccess),
        "mapping another process's memory");
  return {static_cast<std::byte*>(mapped),
          [device](void* spent) { release_later(device, cudaIpcCloseMemHandle, spent); }};
}

Peers::Peers(collective::Ranks& communicator, const GpuTopology& topology,
             const ncast_caller& caller)
    : windows_(topology.size()), comm_(plan_device_comm(topology, communicator.mesh().timeout())) {
  Offer mine{};
  on_every_rank(communicator, caller, [&] {
    // A kernel must hear at once that the peer it waits for has left.
    std::vector<int> others;
    for (int peer = 0; peer < comm_.size; ++peer) {
      if (peer != comm_.rank) others.push_back(peer);
    }
    communicator.mesh().watch(others, {os::Clock::now() + communicator.mesh().timeout()});
    mine = create_window(topology);
  });
  const std::vector<Offer> offers = communicator.all_gather(mine, caller);
  on_every_rank(communicator, caller, [&] {
    for (int peer = 0; peer < comm_.size; ++peer) reach(topology, peer, offers[peer]);
  });
}

Peers::Offer Peers::create_window(const GpuTopology& topology) {
  const int device = topology.gpus[comm_.rank].device;
  void* status = nullptr;
  check(cudaHostAlloc(&status, sizeof(Status), cudaHostAllocMapped), "allocating a status page");
  status_.reset(new (status) Status{},
                [device](void* spent) { release_later(device, cudaFreeHost, spent); });
  comm_.status = status_.get();

  windows_[comm_.rank] = allocate_shared(device, sizeof(Window));
  local_windows().add(windows_[comm_.rank]);
  Offer offer{windows_[comm_.rank].get(), {}};
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  cudaError_t cleared = cudaMemsetAsync(offer.address, 0, offsetof(Window, scratch), stream);
  if (cleared == cudaSuccess) cleared = cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  check(cleared, "clearing a communicator's flags");
  if (!topology.is_one_process()) {
    check(cudaIpcGetMemHandle(&offer.handle, offer.address), "sharing memory between processes");
  }
  return offer;
}

void Peers::reach(const GpuTopology& topology, int peer, const Offer& offer) {
  const int device = topology.gpus[comm_.rank].device;
  if (topology.is_in_this_process(peer)) {
    windows_[peer] = local_windows().find(offer.address);
    if (const int other = topology.gpus[peer].device; other != device) {
      const cudaError_t enabled = cudaDeviceEnablePeerAccess(other, 0);
      cudaGetLastError();
      if (enabled != cudaErrorPeerAccessAlreadyEnabled) check(enabled, "reaching a peer's GPU");
    }
  } else {
    windows_[peer] = map_allocation(device, offer.handle);
  }
  comm_.windows[peer] = reinterpret_cast<Window*>(windows_[peer].get());
}

void Peers::pass_on(const net::Control& control) const {
  if (control.has_failed()) __atomic_store_n(&status_->must_stop, 1, __ATOMIC_RELEASE);
  for (int peer = 0; peer < comm_.size; ++peer) {
    if (peer != comm_.rank && control.presence(peer) != net::Control::Presence::kPresent) {
      __atomic_store_n(&status_->has_left[peer], 1, __ATOMIC_RELEASE);
    }
  }
}

const Status* Peers::fault() const {
  Fault fault{};
  __atomic_load(&status_->fault, &fault, __ATOMIC_ACQUIRE);
  return fault == Fault::kNone ? nullptr : status_.get();
}

}  // namespace narrowcast::cuda
