#pragma once

#include "exec/cuda/channel.cuh"
#include "exec/cuda/tiles.cuh"

namespace narrowcast::cuda {

/// The most bytes that one rank sends another in a round.
inline int packet_payload(int ranks) {
  constexpr int kWholeTiles = 16 * kGranule;
  return lesser(kPacketRoundBytes / ranks / kWholeTiles * kWholeTiles, int{kLongestPacketTile});
}

/// One round of packets between this block and one peer's.
///
/// A GPU writes and reads an aligned 64-bit word as a whole. So each word holds four bytes of data
/// and the round's flag, and a reader that sees the flag has the data, with no fence and no second
/// trip to memory. A pack of 16 bytes takes two stores of two words each. They go to two planes, so
/// that neighbouring threads write neighbouring addresses.
///
/// Rounds use two areas in turn. A rank ends a round only when it has heard from all in that round,
/// so none is two rounds ahead of another, and no packet is overwritten before it is read.
class Packets {
 public:
  __device__ Packets(const DeviceComm& comm, int peer, int payload, uint32_t round)
      : comm_(comm), peer_(peer), payload_(payload), round_(round % kPeriod) {}

  __device__ __forceinline__ void send(Channel::Purpose purpose, int at,
                                       const Pack<16>& pack) const {
    std::byte* const place = area_of(peer_, purpose, comm_.rank) + at;
#pragma unroll
    for (int plane = 0; plane < 2; ++plane) {
      asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::"l"(place + plane * payload_),
                   "l"(flag() << 32 | pack.words[2 * plane]),
                   "l"(flag() << 32 | pack.words[2 * plane + 1])
                   : "memory");
    }
  }

  /// Looks once for the peer's pack at byte `at`, and returns whether it is in `pack`.
  __device__ __forceinline__ bool try_receive(Channel::Purpose purpose, int at,
                                              Pack<16>& pack) const {
    const std::byte* const place = area_of(comm_.rank, purpose, peer_) + at;
    uint64_t words[4];
#pragma unroll
    for (int plane = 0; plane < 2; ++plane) {
      asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
                   : "=l"(words[2 * plane]), "=l"(words[2 * plane + 1])
                   : "l"(place + plane * payload_)
                   : "memory");
    }
    uint32_t difference = 0;
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      pack.words[w] = static_cast<uint32_t>(words[w]);
      difference |= static_cast<uint32_t>(words[w] >> 32 ^ flag());
    }
    return difference == 0;
  }

  /// All of a block's threads call it once none reads that round's packets any more. Before the
  /// flags start over, it wipes the packets that still carry old ones.
  __device__ static void finish(const DeviceComm& comm, uint32_t round) {
    if (round % kPeriod < kPeriod - 2) return;
    auto& both = comm.windows[comm.rank]->packets[blockIdx.x][round % 2];
#pragma unroll 1
    for (size_t i = threadIdx.x; i < sizeof both / sizeof(uint4); i += kCollectiveThreads) {
      reinterpret_cast<uint4*>(both)[i] = {};
    }
    __threadfence_system();
    __syncthreads();
  }

 private:
  static constexpr uint32_t kPeriod = 4096;

  __device__ uint64_t flag() const { return round_ + 1; }

  __device__ std::byte* area_of(int host, Channel::Purpose purpose, int sender) const {
    // In 32 bits, which takes a third of the instructions.
    const uint32_t area = (blockIdx.x * 2 + round_ % 2) * 2 + purpose;
    return &comm_.windows[host]->packets[0][0][0][0] +
           2 * (area * kPacketRoundBytes + sender * payload_);
  }

  const DeviceComm& comm_;
  int peer_;
  int payload_;
  uint32_t round_;
};

}  // namespace narrowcast::cuda
