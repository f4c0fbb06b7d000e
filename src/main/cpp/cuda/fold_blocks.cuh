#pragma once

#include "backend/fold_order.h"
#include "cuda/fold_launch.cuh"

/// How a few neighbouring threads fold one block of `backend/fold_order.h`. Each holds a run of its
/// lanes, and goes down the block's rows. All of them call, and all get the result.
namespace narrowcast::cuda {

using fold_order::kDoubleBlock;
using fold_order::kDoubleLanes;
using fold_order::kFloatBlock;
using fold_order::kFloatLanes;

/// The threads of this one's aligned group of `size`, which is at most a warp.
__device__ __forceinline__ unsigned mask_of_group(int size) {
  return kWholeWarp >> (kWarp - size) << (threadIdx.x % kWarp & -size);
}

/// This thread's first element in a block.
template <int kLanes>
__device__ __forceinline__ int64_t first_in(int64_t begin) {
  return begin + threadIdx.x % (kLanes / kRun) * kRun;
}

/// Merges the upper half of the lanes into the lower, until one is left.
template <int kLanes>
__device__ __forceinline__ double merge_lanes(const FoldPlan& plan, Run<double> lanes) {
  const auto merge = [&](double& into, double other) {
    into = plan.op == Operator::kProd ? into * other : into + other;
  };
#pragma unroll
  for (int distance = kLanes / kRun / 2; distance >= 1; distance /= 2) {
#pragma unroll
    for (double& lane : lanes.at) {
      merge(lane, __shfl_xor_sync(mask_of_group(kLanes / kRun), lane, distance));
    }
  }
#pragma unroll
  for (int half = kRun / 2; half >= 1; half /= 2) {
#pragma unroll
    for (int i = 0; i < half; ++i) merge(lanes.at[i], lanes.at[i + half]);
  }
  return lanes.at[0];
}

/// A thread's runs in several rows, which are all requested before the first is used.
template <int kWidth, int kLanes, int kRows>
struct Batch {
  using Row = Pack<kWidth * kRun>;
  static constexpr int kLength = kRows * kLanes;

  __device__ __forceinline__ static bool can_read(const Source& source, int64_t at, int64_t end) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(source.data) + at * kWidth;
    return at + kLength - kLanes + kRun <= end && address % alignof(Row) == 0;
  }

  __device__ __forceinline__ Batch(const Source& source, int64_t at) {
    const char* first = static_cast<const char*>(source.data) + at * kWidth;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      rows[r] = *reinterpret_cast<const Row*>(first + r * kLanes * kWidth);
    }
  }

  Row rows[kRows];
};

/// Takes the rows from `at` on into float64 lanes, for any format and method. A norm's values are
/// multiplied by `scale` first.
__device__ __noinline__ inline double finish_in_float64(const FoldLaunch& launch, Run<double> lanes,
                                                        int64_t at, int64_t end, double scale) {
  const FoldPlan& plan = launch.job.plan;
#pragma unroll 1
  for (; at < end; at += kDoubleLanes) {
    // Times the zeros past the end of a right input, the padding of a sum stays -0.
    Run<double> terms = read_part(launch, at, end - at, RealFold::start(plan).value);
    if (plan.method == FoldMethod::kDot) {
      const Run<double> right = launch.right.read<double>(at, end - at);
#pragma unroll
      for (int i = 0; i < kRun; ++i) terms.at[i] *= right.at[i];
    } else if (plan.method == FoldMethod::kNorm) {
#pragma unroll
      for (double& term : terms.at) term = (term * scale) * (term * scale);
    }
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      lanes.at[i] =
          plan.op == Operator::kProd ? lanes.at[i] * terms.at[i] : lanes.at[i] + terms.at[i];
    }
  }
  return merge_lanes<kDoubleLanes>(plan, lanes);
}

__device__ __forceinline__ Run<double> empty_lanes(const FoldPlan& plan) {
  Run<double> lanes;
#pragma unroll
  for (double& lane : lanes.at) lane = RealFold::start(plan).value;
  return lanes;
}

__device__ __forceinline__ double fold_in_float64(const FoldLaunch& launch, int64_t begin,
                                                  int64_t end, double scale = 1) {
  return finish_in_float64(launch, empty_lanes(launch.job.plan), first_in<kDoubleLanes>(begin), end,
                           scale);
}

/// `FoldMethod::kFloat32`, for inputs of `kWidth` bytes.
template <int kWidth>
struct FloatBlock {
  using Fold = RealFold;
  static constexpr int kLength = kFloatBlock;
  static constexpr int kThreads = kFloatLanes / kRun;

  __device__ __forceinline__ static Fold fold(const FoldLaunch& launch, int64_t begin,
                                              int64_t end) {
    using Rows = Batch<kWidth, kFloatLanes, 16 / kWidth>;
    const Source& input = launch.input;
    Values<kRun> lanes = Values<kRun>::empty_sum();
    int64_t at = first_in<kFloatLanes>(begin);
#pragma unroll 1
    for (; Rows::can_read(input, at, end); at += Rows::kLength) {
      const Rows batch(input, at);
      if (kWidth == 1 && input.codec.has_rare_codes && has_rare_codes(input.codec, batch)) break;
      with_path<kWidth>(input.codec, [&](auto path) {
#pragma unroll
        for (const auto& row : batch.rows) accumulate<kWidth, path.value>(lanes, input.codec, row);
      });
    }
#pragma unroll 1
    for (; at < end; at += kFloatLanes) {
      const auto row =
          upcast<kWidth, kRun>(input.codec, fetch_run<kWidth>(input.data, at, end - at));
#pragma unroll
      for (int i = 0; i < kRun; ++i) lanes.at[i] += at + i < end ? row.at[i] : -0.0F;
    }
    const double sum = merge_lanes<kFloatLanes>(launch.job.plan, run_of<double>(lanes.at));
    // No sum of 8-bit floats overflows, so there float64 would give the same infinity or NaN.
    if (kWidth == 1 || isfinite(sum)) return {sum};
    Fold again = Fold::start(launch.job.plan);
#pragma unroll 1
    for (; begin < end; begin += kDoubleBlock) {
      again.value += fold_in_float64(launch, begin, lesser(begin + kDoubleBlock, end));
    }
    return again;
  }

  template <class Rows>
  __device__ __forceinline__ static bool has_rare_codes(const VectorCodec& codec,
                                                        const Rows& batch) {
    bool has_any = false;
#pragma unroll
    for (const auto& row : batch.rows) has_any |= holds_rare_codes(codec, row);
    return has_any;
  }
};

/// A sum, a product or a dot product of any formats.
struct DoubleBlock {
  using Fold = RealFold;
  static constexpr int kLength = kDoubleBlock;
  static constexpr int kThreads = kDoubleLanes / kRun;

  __device__ __forceinline__ static Fold fold(const FoldLaunch& launch, int64_t begin,
                                              int64_t end) {
    return {fold_in_float64(launch, begin, end)};
  }
};

/// The norm of a format whose squares may leave float64's range.
struct NormBlock : DoubleBlock {
  using Fold = NormFold;

  __device__ __forceinline__ static Fold fold(const FoldLaunch& launch, int64_t begin,
                                              int64_t end) {
    return Fold::of([&](double scale) { return fold_in_float64(launch, begin, end, scale); });
  }
};

/// A norm or a dot product of inputs of `kWidth` bytes that have a vector path. Their products are
/// exact in float64, so fusing them changes no bit.
template <int kWidth, bool kIsNorm>
struct ProductBlock : DoubleBlock {
  using Fold = std::conditional_t<kIsNorm, NormFold, RealFold>;

  __device__ __forceinline__ static Fold fold(const FoldLaunch& launch, int64_t begin,
                                              int64_t end) {
    using Rows = Batch<kWidth, kDoubleLanes, (kIsNorm && kWidth > 1 ? 16 : 8) / kWidth>;
    Run<double> lanes = empty_lanes(launch.job.plan);
    int64_t at = first_in<kDoubleLanes>(begin);
#pragma unroll 1
    for (; Rows::can_read(launch.input, at, end) && Rows::can_read(launch.right, at, end);
         at += Rows::kLength) {
      const Rows left(launch.input, at);
      const Rows right = kIsNorm ? left : Rows(launch.right, at);
#pragma unroll
      for (int r = 0; r < Rows::kLength / kDoubleLanes; ++r) {
        const auto a = upcast<kWidth, kRun>(launch.input.codec, left.rows[r]);
        const auto b = kIsNorm ? a : upcast<kWidth, kRun>(launch.right.codec, right.rows[r]);
#pragma unroll
        for (int i = 0; i < kRun; ++i) {
          lanes.at[i] = fma(double{a.at[i]}, double{b.at[i]}, lanes.at[i]);
        }
      }
    }
    const double sum = __all_sync(mask_of_group(kThreads), at >= end)
                           ? merge_lanes<kDoubleLanes>(launch.job.plan, lanes)
                           : finish_in_float64(launch, lanes, at, end, 1);
    if constexpr (kIsNorm) {
      return {0, sum, 0};
    } else {
      return {sum};
    }
  }
};

}  // namespace narrowcast::cuda
