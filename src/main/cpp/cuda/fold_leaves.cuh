#pragma once

#include "backend/folds.h"
#include "cuda/runs.cuh"

/// How one thread adds its elements to each kind of fold. `fold.cu` merges the threads' states.
namespace narrowcast::cuda {

struct FoldLaunch {
  FoldJob job;
  Source input;
  Source right;
};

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

__device__ __noinline__ inline double read_one(const FoldJob& job, int64_t at) {
  return load_double(job.plan.input, job.input, at * job.plan.parts + blockIdx.y);
}

/// A run of this block's part of the input. Those past the end are `padding`.
__device__ __forceinline__ Run<double> read_part(const FoldLaunch& launch, const Step& step,
                                                 double padding) {
  const bool is_complex = launch.job.plan.parts == 2;
  Run<double> run{};
  if (!is_complex) run = launch.input.read<double>(step.at, step.valid());
  if (!is_complex && step.valid() >= kRun) return run;
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    if (i >= step.valid()) {
      run.at[i] = padding;
    } else if (is_complex) {
      run.at[i] = read_one(launch.job, step.at + i);
    }
  }
  return run;
}

// Each leaf adds a step of `kRuns` runs to its kind of fold.

template <int kWidth>
struct FloatLeaf {
  using Fold = RealFold;
  static constexpr int kRuns = 4;

  __device__ __forceinline__ static void add(Fold& state, const FoldLaunch& launch,
                                             const Step& step) {
    Pack<kWidth * kRun> packs[kRuns];
    step.fetch<kWidth>(launch.input.data, packs);
    float sum = -0.0F;
#pragma unroll
    for (int r = 0; r < kRuns; ++r) {
      if (step.valid(r) <= 0) break;
      Values<kRun> values = upcast<kWidth, kRun>(launch.input.codec, packs[r]);
      if (step.valid(r) < kRun) {
#pragma unroll
        for (int i = 0; i < kRun; ++i) values.at[i] = i < step.valid(r) ? values.at[i] : -0.0F;
      }
      const float* at = values.at;
      sum += ((at[0] + at[1]) + (at[2] + at[3])) + ((at[4] + at[5]) + (at[6] + at[7]));
    }
    // It may be only float32 that overflowed.
    state.value += isfinite(sum) ? sum : sum_in_float64(launch.job, step);
  }

  __device__ __noinline__ static double sum_in_float64(const FoldJob& job, Step step) {
    double sum = 0;
#pragma unroll 1
    for (int i = 0; i < kRuns * kRun; ++i) {
      const int64_t at = step.at + i / kRun * step.stride + i % kRun;
      if (at < step.end) sum += read_one(job, at);
    }
    return sum;
  }
};

struct DoubleLeaf {
  using Fold = RealFold;
  static constexpr int kRuns = 1;

  __device__ __forceinline__ static void add(Fold& state, const FoldLaunch& launch,
                                             const Step& step) {
    const FoldPlan& plan = launch.job.plan;
    Run<double> run = read_part(launch, step, Fold::start(plan).value);
    if (plan.method == FoldMethod::kDot) {
      const Run<double> right = launch.right.read<double>(step.at, step.valid());
#pragma unroll
      for (int i = 0; i < kRun; ++i) run.at[i] *= right.at[i];
    }
#pragma unroll
    for (const double value : run.at) state.merge(plan, {value});
  }
};

struct NormLeaf {
  using Fold = NormFold;
  static constexpr int kRuns = 1;

  __device__ __forceinline__ static void add(Fold& state, const FoldLaunch& launch,
                                             const Step& step) {
    const Run<double> run = launch.input.read<double>(step.at, step.valid());
    double squares = 0;
#pragma unroll
    for (const double value : run.at) squares += value * value;
    state.merge(launch.job.plan, Fold::of(run.at, kRun, squares));
  }
};

struct ExactLeaf {
  using Fold = ExactFold;
  static constexpr int kRuns = 1;

  __device__ __forceinline__ static void add(Fold& state, const FoldLaunch& launch,
                                             const Step& step) {
    state.add(read_part(launch, step, -0.0).at, kRun);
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
