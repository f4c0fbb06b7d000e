#pragma once

#include "backend/element.h"
#include "cuda/exact_reducer.cuh"
#include "cuda/reducers.cuh"
#include "cuda/support.cuh"
#include "exec/cuda/tiles.cuh"

/// The arithmetic of the reduction kernels, a tile at a time. The kernels only say where data lies.
///
/// `fold` reads every source, in rank order, and writes the result to every target. Where
/// `kIsPlain` is false, data travels as frames that `encode` makes and `decode` reads.
///
/// `fold_offers` does the same for a short tile in shared memory, and one target. Its time is that
/// of one thread's instructions, so a thread takes few values. `index` is as in `Tile`.
namespace narrowcast::cuda {

/// Which elements a fold works on.
struct Tile {
  /// In bytes, from each source and each target.
  int64_t source_offset;
  int64_t target_offset;
  /// The first element's position in the whole call, for stochastic rounding.
  int64_t index;
  int count;
};

__device__ __forceinline__ bool is_aligned(const Places& places, int64_t offset) {
  auto bits = static_cast<uintptr_t>(offset);
#pragma unroll 1
  for (int k = 0; k < places.count; ++k) bits |= reinterpret_cast<uintptr_t>(places.at[k]);
  return bits % 16 == 0;
}

__device__ __forceinline__ Pack<16> whole_pack(const Places& places, int k, int64_t offset) {
  return *reinterpret_cast<const Pack<16>*>(places.at[k] + offset);
}

/// The sources of one tile, as the inputs of `reduce_element`.
struct TileInputs {
  const Places& places;
  int64_t offset;

  __device__ const void* operator[](int k) const { return places.at[k] + offset; }
};

/// The ranks' pieces of a tile, side by side in shared memory. Each is padded to whole packs.
struct Offers {
  std::byte* first;
  int stride;

  __device__ std::byte* operator[](int k) const { return first + k * stride; }

  template <int kBytes>
  __device__ __forceinline__ auto packs_at(int at) const {
    return [=, *this](int k) { return *reinterpret_cast<const Pack<kBytes>*>((*this)[k] + at); };
  }
};

/// Folds a pack of each source at a time, with `reduce(source, position)`.
template <class Reduce>
__device__ __forceinline__ void fold_packs(const Places& sources, const Places& targets,
                                           const Tile& tile, int bytes, const Reduce& reduce) {
  for (int at = 16 * threadIdx.x; at < bytes; at += 16 * kCollectiveThreads) {
    const Pack<16> result = reduce(
        [&](int k) { return fetch<16>(sources.at[k], tile.source_offset + at, bytes - at); }, at);
    for (int k = 0; k < targets.count; ++k) {
      put(result, targets.at[k], tile.target_offset + at, bytes - at);
    }
  }
}

/// A plan that `runs_in_float32`, with inputs and outputs of `kWidth` bytes.
template <int kWidth>
struct FloatFold {
  static constexpr bool kIsPlain = true;

  FloatReducer reducer;
  int32_t parts;

  __device__ __forceinline__ void fold(const Places& sources, const Places& targets,
                                       const Tile& tile) const {
    constexpr int kCount = 16 / kWidth;
    const int bytes = tile.count * parts * kWidth;
    // The usual case has a loop of its own, with no test of each address.
    const int summed_bytes =
        reducer.has_fused_sum && is_aligned(sources, tile.source_offset) ? bytes : 0;
    fold_packs(sources, targets, tile, bytes, [&](const auto& source, int at) {
      const int64_t index = tile.index * parts + at / kWidth;
      const auto aligned = [&](int k) { return whole_pack(sources, k, tile.source_offset + at); };
      Values<kCount> total;
      if (at + 16 <= summed_bytes && reducer.try_sum<kWidth>(aligned, total)) {
        return downcast<kWidth>(reducer.to, total, index);
      }
      return reducer.reduce<kWidth, kWidth, kCount>(source, index);
    });
  }

  __device__ __forceinline__ void fold_offers(Offers offers, std::byte* target, int64_t index,
                                              int count) const {
    const int values = count * parts;
#pragma unroll 1
    for (int i = 4 * threadIdx.x; i < values; i += 4 * kCollectiveThreads) {
      const auto source = offers.packs_at<4 * kWidth>(i * kWidth);
      Quad total;
      put(reducer.has_fused_sum && reducer.try_sum<kWidth>(source, total)
              ? downcast<kWidth>(reducer.to, total, index * parts + i)
              : reducer.reduce<kWidth, kWidth, 4>(source, index * parts + i),
          target, i * kWidth, (values - i) * kWidth);
    }
  }
};

/// A plan that a reducer of `exact_reducer.cuh` serves, with inputs and outputs of `kWidth` bytes.
template <class Reducer, int kWidth>
struct TrueFold {
  static constexpr bool kIsPlain = true;
  static constexpr int kCount = 16 / kWidth;

  Reducer reducer;

  __device__ __forceinline__ void fold(const Places& sources, const Places& targets,
                                       const Tile& tile) const {
    constexpr int kStride = 16 * kCollectiveThreads;
    const int bytes = tile.count * reducer.plan.parts * kWidth;
    if (16 * static_cast<int>(threadIdx.x) >= bytes) return;
    const int aligned_bytes = is_aligned(sources, tile.source_offset) ? bytes : 0;
    for (int at = 16 * threadIdx.x; at < bytes; at += kStride) {
      // The usual packs have a loop with no call in it, which would spill registers in every turn.
      for (; at + 16 <= aligned_bytes; at += kStride) {
        const auto aligned = [&](int k) { return whole_pack(sources, k, tile.source_offset + at); };
        const auto codes = reducer.template propose<kWidth, kWidth, kCount>(
            aligned, tile.index * reducer.plan.parts + at / kWidth);
        if (!codes.agree()) break;
        for (int k = 0; k < targets.count; ++k)
          put(codes.upper, targets.at[k], tile.target_offset + at, 16);
      }
      if (at < bytes) fold_rare_pack(sources, targets, tile, at);
    }
  }

  __device__ __forceinline__ void fold_offers(Offers offers, std::byte* target, int64_t index,
                                              int count) const {
    constexpr int kFew = lesser(kCount, 4);
    const int values = count * reducer.plan.parts;
#pragma unroll 1
    for (int i = kFew * threadIdx.x; i < values; i += kFew * kCollectiveThreads) {
      const PackPlace<Offers> place{offers, i, values - i, index * reducer.plan.parts + i};
      const auto codes = reducer.template propose<kWidth, kWidth, kFew>(
          offers.packs_at<kFew * kWidth>(i * kWidth), place.index);
      put(codes.agree() ? codes.upper : settle<kWidth, kWidth>(reducer.plan, place, codes), target,
          i * kWidth, place.valid * kWidth);
    }
  }

  __device__ __noinline__ void fold_rare_pack(const Places& sources, const Places& targets,
                                              const Tile tile, int at) const {
    const int first = at / kWidth;
    const int left = tile.count * reducer.plan.parts - first;
    const PackPlace<TileInputs> place{
        {sources, tile.source_offset}, first, left, tile.index * reducer.plan.parts + first};
    const Pack<16> result = reduce_anywhere<kWidth, kWidth, kCount>(reducer, place);
    for (int k = 0; k < targets.count; ++k)
      put(result, targets.at[k], tile.target_offset + at, left * kWidth);
  }
};

/// Any plan. It is compiled once, for all the kernels.
struct GeneralFold {
  static constexpr bool kIsPlain = true;

  ReducePlan plan;
  bool is_native;

  __device__ __noinline__ void fold(const Places& sources, const Places& targets,
                                    const Tile tile) const {
    const int id = is_native ? plan.input.id : -1;
    if (id == NCAST_INT32) return fold_native<int32_t>(sources, targets, tile);
    if (id == NCAST_INT64) return fold_native<int64_t>(sources, targets, tile);
    if (id == NCAST_UINT8) return fold_native<uint8_t>(sources, targets, tile);
    if (id == NCAST_FLOAT64) return fold_native<double>(sources, targets, tile);

    std::byte* const result = targets.at[0] + tile.target_offset;
    for (int i = threadIdx.x; i < tile.count; i += kCollectiveThreads) {
      reduce_element(plan, TileInputs{sources, tile.source_offset}, result, i, tile.index);
    }
    __syncthreads();
    const auto bytes = static_cast<int>(plan.output.format.bytes_for(tile.count * plan.parts));
    for (int k = 1; k < targets.count; ++k) {
      copy_tile(result, targets.at[k] + tile.target_offset, bytes);
    }
  }

  __device__ void fold_offers(Offers offers, std::byte* target, int64_t index, int count) const {
    __shared__ Places sources;
    __shared__ Places targets;
    if (threadIdx.x < kMostPeers) sources.at[threadIdx.x] = offers[threadIdx.x];
    if (threadIdx.x == 0) {
      sources.count = plan.input_count;
      targets.at[0] = target;
      targets.count = 1;
    }
    __syncthreads();
    fold(sources, targets, {0, 0, index, count});
  }

 private:
  template <class T>
  __device__ void fold_native(const Places& sources, const Places& targets,
                              const Tile& tile) const {
    fold_packs(sources, targets, tile, tile.count * plan.parts * sizeof(T),
               [&](const auto& source, int) { return reduce_native<T>(plan, source); });
  }
};

}  // namespace narrowcast::cuda
