#pragma once

#include "cuda/pack.cuh"
#include "exec/cuda/window.h"
#include "format/scheme.h"

/// A tile is what one block of threads works on at a time.
namespace narrowcast::cuda {

/// Tiles start at multiples of this many elements, so they hold whole packs and whole wire blocks.
constexpr int kGranule = 128;

constexpr int64_t round_up(int64_t value, int64_t unit) { return divide_up(value, unit) * unit; }

/// How `length` elements, or bytes, are dealt to the blocks of a grid, a tile each in turn.
struct Tiling {
  int32_t tile;
  int32_t blocks;
  int64_t rounds;

  /// Tiles have about `shortest` elements or more, and never over `longest`.
  Tiling(int64_t length, int shortest, int longest, int most_blocks) {
    const int64_t even =
        round_up(greater<int64_t>(divide_up(length, most_blocks), shortest), kGranule);
    tile = static_cast<int32_t>(lesser<int64_t>(even, longest / kGranule * kGranule));
    const int64_t tiles = greater<int64_t>(divide_up(length, tile), 1);
    blocks = static_cast<int32_t>(lesser<int64_t>(tiles, most_blocks));
    rounds = divide_up(tiles, blocks);
  }

  /// Where this block's tile of a round starts.
  __device__ int64_t start(int64_t round) const { return (round * blocks + blockIdx.x) * tile; }

  /// How much of the tile at `start` lies before `end`.
  __device__ int length(int64_t start, int64_t end) const {
    return static_cast<int>(greater<int64_t>(lesser<int64_t>(end - start, tile), 0));
  }
};

/// One address for each of some ranks. It lives in shared memory.
struct Places {
  std::byte* at[kMostPeers];
  int count;
};

/// Copies to `target(0)` up to `target(target_count - 1)`.
template <class Target>
__device__ __forceinline__ void copy_tile(const std::byte* source, int bytes, int target_count,
                                          const Target& target) {
  constexpr int kBatch = 4;
  constexpr int kStride = 16 * kCollectiveThreads;
  for (int first = 16 * threadIdx.x; first < bytes; first += kBatch * kStride) {
    Pack<16> packs[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int at = first + i * kStride;
      if (at < bytes) packs[i] = fetch<16>(source, at, bytes - at);
    }
    for (int k = 0; k < target_count; ++k) {
      std::byte* const to = target(k);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int at = first + i * kStride;
        if (at < bytes) put(packs[i], to, at, bytes - at);
      }
    }
  }
}

__device__ __noinline__ inline void copy_tile(const std::byte* source, std::byte* target,
                                              int bytes) {
  copy_tile(source, bytes, 1, [=](int) { return target; });
}

}  // namespace narrowcast::cuda
