#pragma once

#include "backend/element.h"
#include "collective/request.h"
#include "cuda/collective/tiles.cuh"
#include "cuda/reducers.cuh"
#include "cuda/support.cuh"

/// The arithmetic of the reduction kernels, a tile at a time. The kernels only say where data lies.
///
/// `fold` reads every source, in rank order, and writes the result to every target. Where
/// `kIsPlain` is false, data travels as frames that `encode` makes and `decode` reads.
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
  for (int k = 0; k < places.count; ++k) bits |= reinterpret_cast<uintptr_t>(places.at[k]);
  return bits % 16 == 0;
}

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
  bool is_wide_sum;

  __device__ __forceinline__ void fold(const Places& sources, const Places& targets,
                                       const Tile& tile) const {
    constexpr int kCount = 16 / kWidth;
    const int bytes = tile.count * parts * kWidth;
    // The usual case has a loop of its own, with no test of each address.
    const int summed_bytes = is_wide_sum && is_aligned(sources, tile.source_offset) ? bytes : 0;
    fold_packs(sources, targets, tile, bytes, [&](const auto& source, int at) {
      const int64_t index = tile.index * parts + at / kWidth;
      const auto whole_pack = [&](int k) {
        return *reinterpret_cast<const Pack<16>*>(sources.at[k] + (tile.source_offset + at));
      };
      Values<kCount> total;
      if (at + 16 <= summed_bytes && reducer.try_sum<kWidth>(whole_pack, total)) {
        return downcast<kWidth>(reducer.to, total, index);
      }
      return reducer.reduce<kWidth, kWidth, kCount>(source, index);
    });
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
      reduce_element(plan, Shifted{sources, tile.source_offset}, result, i, tile.index);
    }
    __syncthreads();
    const auto bytes = static_cast<int>(plan.output.format.bytes_for(tile.count * plan.parts));
    for (int k = 1; k < targets.count; ++k) {
      copy_tile(result, targets.at[k] + tile.target_offset, bytes);
    }
  }

 private:
  struct Shifted {
    const Places& places;
    int64_t offset;

    __device__ const void* operator[](int k) const { return places.at[k] + offset; }
  };

  template <class T>
  __device__ void fold_native(const Places& sources, const Places& targets,
                              const Tile& tile) const {
    fold_packs(sources, targets, tile, tile.count * plan.parts * sizeof(T),
               [&](const auto& source, int) { return reduce_native<T>(plan, source); });
  }
};

/// float32 that travels as codes of `kWidth` bytes. A frame is a whole tile's codes, then their
/// scales. A thread takes four neighbours, so a scale's block lies within a warp.
template <int kWidth>
class WireFold {
 public:
  static constexpr bool kIsPlain = false;

  WireFold(const collective::WirePlan& plan, int tile, bool hardware_fp8)
      : codec_(plan.fold.encoding, hardware_fp8),
        scaler_(plan.fold.input),
        op_(plan.fold.op),
        is_scaled_(plan.fold.input.is_scaled()),
        block_shift_(highest_bit(static_cast<uint64_t>(plan.block()))),
        scales_offset_(tile * kWidth) {}

  __device__ void encode(const std::byte* values, std::byte* frame, int count,
                         int64_t index) const {
    for_each_quad(count, [&](int at) {
      const auto quad = bit_cast<Quad>(fetch<16>(values, 4 * at, 4 * (count - at)));
      write(quad, at, count, index, 1, [=](int) { return frame; });
    });
  }

  __device__ void fold(const Places& sources, const Places& targets, const Tile& tile) const {
    for_each_quad(tile.count, [&](int at) {
      Quad result = read(sources.at[0], at, tile.count);
      for (int k = 1; k < sources.count; ++k) {
        cuda::fold(result, op_, read(sources.at[k], at, tile.count));
      }
      if (op_ == Operator::kAvg) divide(result, static_cast<float>(sources.count));
      write(result, at, tile.count, tile.index, targets.count,
            [&](int k) { return targets.at[k]; });
    });
  }

  __device__ void decode(const std::byte* frame, std::byte* values, int count) const {
    for_each_quad(count, [&](int at) {
      put(downcast<4>(codec_, read(frame, at, count), 0), values, 4 * at, 4 * (count - at));
    });
  }

 private:
  using Quad = Values<4>;

  /// Whole warps take part, so `at` may be past the end.
  template <class Body>
  __device__ static void for_each_quad(int count, const Body& body) {
    for (int at = 4 * threadIdx.x; at / kGranule * kGranule < count; at += 4 * kCollectiveThreads) {
      body(at);
    }
  }

  /// Values from `count` on read as zero.
  __device__ Quad read(const std::byte* frame, int at, int count) const {
    Quad quad =
        upcast<kWidth, 4>(codec_, fetch<4 * kWidth>(frame, at * kWidth, (count - at) * kWidth));
    if (kWidth == 1 && is_scaled_ && at < count) {
      const float scale = scaler_.load_scale(frame + scales_offset_, at >> block_shift_);
#pragma unroll
      for (float& value : quad.at) value *= scale;
    }
    return quad;
  }

  template <class Frame>
  __device__ void write(Quad quad, int at, int count, int64_t index, int frame_count,
                        const Frame& frame) const {
    if (kWidth == 1 && is_scaled_) {
      uint32_t amax = 0;
#pragma unroll
      for (const float value : quad.at) amax = greater(amax, magnitude_key(value));
      for (int step = 1; 4 * step < 1 << block_shift_; step *= 2) {
        amax = greater(amax, __shfl_xor_sync(kWholeWarp, amax, step));
      }
      const float scale = scaler_.scale_for(amax);
      const bool starts_block = at >> block_shift_ << block_shift_ == at && at < count;
      for (int k = 0; starts_block && k < frame_count; ++k) {
        scaler_.store_scale(frame(k) + scales_offset_, at >> block_shift_, scale);
      }
      divide(quad, scale);
    }
    const Pack<4 * kWidth> codes = downcast<kWidth>(codec_, quad, index + at);
    for (int k = 0; k < frame_count; ++k) put(codes, frame(k), at * kWidth, (count - at) * kWidth);
  }

  VectorCodec codec_;
  Scaler scaler_;
  Operator op_;
  bool is_scaled_;
  int32_t block_shift_;
  int32_t scales_offset_;
};

}  // namespace narrowcast::cuda
