#pragma once

#include "exec/cuda/channel.cuh"
#include "exec/cuda/tiles.cuh"

namespace narrowcast::cuda {

/// The most bytes that one rank sends another in a round.
HOST_DEVICE constexpr int packet_payload(int ranks) {
  return kPacketRoundBytes / (ranks <= kMostPeers / 2 ? kMostPeers / 2 : kMostPeers);
}

/// One round of packets. Each 64-bit word holds four bytes and the round's flag, so a reader needs
/// no fence to know that they are there. All of a block's threads call each method.
class Packets {
 public:
  /// Some bytes in this rank's memory.
  struct Bytes {
    std::byte* data;
    int count;
  };

  __device__ Packets(const KernelArgs& args, uint32_t round)
      : args_(args), round_(round % kPeriod), payload_(packet_payload(args.comm.size)) {}

  /// Sends `bytes_for(rank)` to each rank. None is longer than `longest`.
  template <class BytesFor>
  __device__ __forceinline__ void send(Channel::Purpose purpose, int longest,
                                       const BytesFor& bytes_for) const {
    for_each_packet(longest, bytes_for, [&](int rank, int at, Bytes bytes) {
      const Pack<8> data = fetch<8>(bytes.data, at, bytes.count - at);
      asm volatile(
          "st.relaxed.sys.v2.u64 [%0], {%1, %2};" ::"l"(packet(rank, purpose, args_.comm.rank, at)),
          "l"(flag() << 32 | data.words[0]), "l"(flag() << 32 | data.words[1])
          : "memory");
    });
  }

  /// Fills `bytes_for(rank)` with what each rank sent. Returns false if it gave up.
  template <class BytesFor>
  __device__ __forceinline__ bool receive(Channel::Purpose purpose, int longest,
                                          const BytesFor& bytes_for) const {
    bool is_well = true;
    for_each_packet(longest, bytes_for, [&](int rank, int at, Bytes bytes) {
      const std::byte* const address = packet(args_.comm.rank, purpose, rank, at);
      uint64_t low = 0;
      uint64_t high = 0;
      is_well = is_well && await(args_.comm, rank, args_.call, [&] {
                  asm volatile("ld.relaxed.sys.v2.u64 {%0, %1}, [%2];"
                               : "=l"(low), "=l"(high)
                               : "l"(address)
                               : "memory");
                  return low >> 32 == flag() && high >> 32 == flag();
                });
      put(Pack<8>{{static_cast<uint32_t>(low), static_cast<uint32_t>(high)}}, bytes.data, at,
          bytes.count - at);
    });
    return __syncthreads_and(is_well) != 0;
  }

  /// Ends the round. Before the flags start over, it wipes the packets that still carry old ones.
  __device__ void finish() const {
    if (round_ >= kPeriod - 2) {
      auto& both = args_.comm.windows[args_.comm.rank]->packets[blockIdx.x][round_ % 2];
      for (size_t i = threadIdx.x; i < sizeof both / sizeof(uint4); i += kCollectiveThreads) {
        reinterpret_cast<uint4*>(both)[i] = {};
      }
      __threadfence_system();
    }
    __syncthreads();
  }

 private:
  static constexpr uint32_t kPeriod = 4096;

  __device__ uint64_t flag() const { return round_ + 1; }

  __device__ std::byte* packet(int host, Channel::Purpose purpose, int sender, int at) const {
    return &args_.comm.windows[host]
                ->packets[blockIdx.x][round_ % 2][purpose][2 * (sender * payload_ + at)];
  }

  template <class BytesFor, class Body>
  __device__ __forceinline__ void for_each_packet(int longest, const BytesFor& bytes_for,
                                                  const Body& body) const {
    const int each = (longest + 7) / 8;
    for (int i = threadIdx.x; i < each * args_.comm.size; i += kCollectiveThreads) {
      const int rank = i / each;
      const int at = i % each * 8;
      const Bytes bytes = bytes_for(rank);
      if (at < bytes.count) body(rank, at, bytes);
    }
  }

  const KernelArgs& args_;
  uint32_t round_;
  int payload_;
};

}  // namespace narrowcast::cuda
