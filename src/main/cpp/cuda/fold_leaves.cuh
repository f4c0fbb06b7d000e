#pragma once

#include "cuda/fold_launch.cuh"

/// How one thread adds its elements to each kind of fold. `fold.cu` merges the threads' states.
namespace narrowcast::cuda {

/// A thread's share of one step: the runs at `at`, `at + stride` and so on, cut off at `end`.
struct Step {
  int64_t at;
  int stride;
  int64_t end;

  __device__ int64_t valid(int run = 0) const { return end - at - run * stride; }

  /// All are requested before the first is used, to hide the memory's latency.
  template <int kWidth, int kRuns>
  __device__ __forceinline__ void fetch(const void* data,
                                        Pack<kWidth * kRun> (&packs)[kRuns]) const {
#pragma unroll
    for (int r = 0; r < kRuns; ++r) {
      if (valid(r) > 0) packs[r] = fetch_run<kWidth>(data, at + r * stride, valid(r));
    }
  }
};

// Each leaf adds a step of `kRuns` runs to its kind of fold.

struct ExactLeaf {
  using Fold = ExactFold;
  static constexpr int kRuns = 1;

  __device__ __forceinline__ static void add(Fold& state, const FoldLaunch& launch,
                                             const Step& step) {
    state.add(read_part(launch, step.at, step.valid(), -0.0).at, kRun);
  }
};

struct IntegerLeaf {
  using Fold = IntegerFold;
  static constexpr int kRuns = 1;

  __device__ __forceinline__ static void add(Fold& state, const FoldLaunch& launch,
                                             const Step& step) {
    const FoldPlan& plan = launch.job.plan;
    const Run<int64_t> run = launch.input.read<int64_t>(step.at, step.valid());
    if (plan.op != Operator::kProd && plan.input.bits < 64) {
      int64_t sum = 0;
#pragma unroll
      for (const int64_t value : run.at) sum += value;
      return state.merge(plan, {sum});
    }
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const bool is_signed = plan.input.kind == Kind::kSigned;
      const Int128 value = is_signed ? Int128{run.at[i]} : Int128{static_cast<uint64_t>(run.at[i])};
      if (i < step.valid()) state.merge(plan, {value});
    }
  }
};

template <int kWidth>
struct ExtremeLeaf {
  using Fold = ExtremeFold;
  static constexpr int kRuns = kWidth <= 2 ? 4 : 8 / kWidth;

  __device__ __forceinline__ static void add(Fold& state, const FoldLaunch& launch,
                                             const Step& step) {
    Pack<kWidth * kRun> packs[kRuns];
    step.fetch<kWidth>(launch.input.data, packs);
    const KeyOrder& order = launch.job.plan.order;
    const auto valid = static_cast<int>(step.valid());  // Ranges are far shorter than 2^31.
    decltype(code_in<kWidth>(packs[0], 0)) most = 0;
    int where = 0;
#pragma unroll
    for (int r = 0; r < kRuns; ++r) {
      if (r * step.stride >= valid) break;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const auto extremity = order.extremity(code_in<kWidth>(packs[r], i));
        const bool wins = extremity > most && r * step.stride + i < valid;
        most = wins ? extremity : most;
        where = wins ? r * step.stride + i : where;
      }
    }
    state.merge(launch.job.plan, {most, step.at + where});
  }
};

}  // namespace narrowcast::cuda
