#pragma once

#include "codec/arithmetic.h"
#include "cuda/scaling.cuh"
#include "exec/cuda/folds.cuh"

namespace narrowcast::cuda {

/// float32 that travels as codes of `kWidth` bytes. A frame is a whole tile's codes, then their
/// scales. A thread takes four neighbours, so a scale's block lies within a warp.
template <int kWidth>
class WireFold {
 public:
  static constexpr bool kIsPlain = false;

  WireFold(const collective::WirePlan& plan, int tile, bool hardware_fp8)
      : codec_(plan.fold.encoding, hardware_fp8),
        scaler_(plan.fold.input),
        overflow_limit_(plan.fold.overflow_limit),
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
      multiply_by_scale(quad, scaler_.load_scale(frame + scales_offset_, at >> block_shift_));
    }
    return quad;
  }

  template <class Frame>
  __device__ void write(Quad quad, int at, int count, int64_t index, int frame_count,
                        const Frame& frame) const {
    if (kWidth == 1 && is_scaled_) {
      const float scale = scaler_.scale_for(group_max(amax_of(quad), 1 << (block_shift_ - 2)));
      const bool starts_block = at >> block_shift_ << block_shift_ == at && at < count;
      for (int k = 0; starts_block && k < frame_count; ++k) {
        scaler_.store_scale(frame(k) + scales_offset_, at >> block_shift_, scale);
      }
      divide_by_scale(quad, scaler_, scale);
    } else {
      mark_overflows(quad, overflow_limit_);
    }
    const Pack<4 * kWidth> codes = downcast<kWidth>(codec_, quad, index + at);
    for (int k = 0; k < frame_count; ++k) put(codes, frame(k), at * kWidth, (count - at) * kWidth);
  }

  VectorCodec codec_;
  Scaler scaler_;
  float overflow_limit_;
  Operator op_;
  bool is_scaled_;
  int32_t block_shift_;
  int32_t scales_offset_;
};

}  // namespace narrowcast::cuda
