#pragma once

#include <array>
#include <cuda/atomic>

#include "exec/cuda/window.h"
#include "format/encoding.h"

/// How blocks of different ranks wait for each other. No wait is endless.
namespace narrowcast::cuda {

/// The bounds that the count of resident blocks relies on.
#define COLLECTIVE_KERNEL \
  __global__ void __launch_bounds__(kCollectiveThreads, kCollectiveBlocksPerSm)

/// Peers may be other GPUs, and the host reads the status, so all flags have system scope.
template <class Word>
__device__ __forceinline__ auto shared_word(Word& word) {
  return ::cuda::atomic_ref<Word, ::cuda::thread_scope_system>(word);
}

constexpr auto kRelaxed = ::cuda::memory_order_relaxed;
constexpr auto kAcquire = ::cuda::memory_order_acquire;
constexpr auto kRelease = ::cuda::memory_order_release;

/// What every kernel of a collective is given. Take it as a `__grid_constant__` parameter.
struct KernelArgs {
  DeviceComm comm;
  alignas(16) Signature call;
  uint32_t hash = 0;

  KernelArgs(const DeviceComm& ranks, const Signature& signature) : comm(ranks), call(signature) {
    // One rank may replay a graph while another makes the call anew, so numbers may differ.
    Signature unnumbered = signature;
    unnumbered.number = 0;
    for (const uint64_t word : bit_cast<std::array<uint64_t, 4>>(unnumbered)) {
      hash = Noise(word, 0).at(hash);
    }
  }
};

__device__ __forceinline__ bool has_failed(const DeviceComm& comm) {
  return shared_word(comm.windows[comm.rank]->header.has_failed).load(kRelaxed) != 0;
}

/// Tells the host, unless another thread already has.
__device__ __noinline__ inline void report(const DeviceComm& comm, Fault fault, int peer,
                                           const Signature& call, const Signature& peer_call) {
  if (atomicExch(&comm.windows[comm.rank]->header.has_failed, 1) != 0) return;
  comm.status->peer = peer;
  comm.status->call = call;
  comm.status->peer_call = peer_call;
  shared_word(reinterpret_cast<uint32_t&>(comm.status->fault))
      .store(static_cast<uint32_t>(fault), kRelease);
}

/// `since` is when the wait was first found slow.
__device__ __noinline__ inline Fault reason_to_give_up(const DeviceComm& comm, int peer,
                                                       uint64_t since, uint64_t now) {
  if (has_failed(comm) || shared_word(comm.status->must_stop).load(kRelaxed) != 0) {
    return Fault::kStopped;
  }
  if (shared_word(comm.status->has_left[peer]).load(kAcquire) != 0) return Fault::kPeerLeft;
  return now > since + comm.timeout_nanoseconds ? Fault::kTimeout : Fault::kNone;
}

/// Spins until `is_ready()`, which `peer` must bring about. Returns false if it gave up.
template <class Ready>
__device__ __forceinline__ bool await(const DeviceComm& comm, int peer, const Signature& call,
                                      const Ready& is_ready) {
  constexpr uint32_t kSpinsBetweenChecks = 1024;
  uint64_t since = 0;
  for (uint32_t spins = 1; !is_ready(); ++spins) {
    if (spins % kSpinsBetweenChecks != 0) continue;
    uint64_t now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    if (since == 0) since = now;
    const Fault fault = reason_to_give_up(comm, peer, since, now);
    // A peer may have done its part just before it left.
    if (fault != Fault::kNone && !is_ready()) {
      report(comm, fault, peer, call, call);
      return false;
    }
  }
  return true;
}

/// This block and the blocks of the same number on the other ranks, which go through steps
/// together. All of a block's threads call each method. After a false return the kernel must end.
class Channel {
 public:
  __device__ explicit Channel(const KernelArgs& args)
      : args_(args), steps_(lane_of(rank()).steps) {}

  __device__ int rank() const { return args_.comm.rank; }
  __device__ int size() const { return args_.comm.size; }

  /// The rank `distance` after this one. Going by distance keeps ranks off the same peer.
  __device__ int peer_at(int distance) const {
    return rank() + distance < size() ? rank() + distance : rank() + distance - size();
  }

  __device__ Lane& lane_of(int rank) const {
    return args_.comm.windows[rank]->header.lanes[blockIdx.x];
  }

  /// Call this first.
  __device__ bool start() const {
    if (__syncthreads_or(has_failed(args_.comm))) return false;
    if (threadIdx.x == 0) lane_of(rank()).call = args_.call;
    return true;
  }

  /// Waits for all ranks to get here in the same call, and shows each what the others wrote before.
  __device__ bool meet() {
    __syncthreads();
    signal(kRelease);
    return wait(kAcquire);
  }

  /// The first half of a step.
  __device__ void signal(::cuda::memory_order order) {
    ++steps_;
    if (static_cast<int>(threadIdx.x) >= size()) return;
    shared_word(lane_of(threadIdx.x).flags[steps_ % 2][rank()])
        .store(uint64_t{args_.hash} << 32 | steps_, order);
  }

  __device__ bool wait(::cuda::memory_order order) const {
    const int peer = threadIdx.x;
    bool is_well = true;
    if (peer < size()) {
      const auto flag = shared_word(lane_of(rank()).flags[steps_ % 2][peer]);
      uint64_t seen = 0;
      is_well = await(args_.comm, peer, args_.call,
                      [&] { return static_cast<uint32_t>(seen = flag.load(order)) == steps_; });
      if (is_well && seen >> 32 != args_.hash) {
        // The peer's note of its call may trail a relaxed flag.
        __nanosleep(100'000);
        __threadfence_system();
        report(args_.comm, Fault::kDisagreement, peer, args_.call, lane_of(peer).call);
        is_well = false;
      }
      if (peer == 0) lane_of(rank()).steps = steps_;
    }
    return __syncthreads_and(is_well) != 0;
  }

  enum Purpose { kOffers, kResults };

  /// A slot in `host`'s scratch to fill before the next meeting.
  __device__ std::byte* next_slot(int host, Purpose purpose, int index) const {
    return slot(host, steps_ + 1, purpose, index);
  }

  /// A slot that was filled before the latest meeting. Nobody refills it until the next is over.
  __device__ std::byte* last_slot(int host, Purpose purpose, int index) const {
    return slot(host, steps_, purpose, index);
  }

 private:
  __device__ std::byte* slot(int host, uint32_t step, Purpose purpose, int index) const {
    const DeviceComm& comm = args_.comm;
    const uint32_t row = (blockIdx.x * 2 + step % 2) * 2 + purpose;
    return comm.windows[host]->scratch + (row * size() + index) * comm.slot_bytes;
  }

  const KernelArgs& args_;
  uint32_t steps_;
};

}  // namespace narrowcast::cuda
