#include "backend/folds.h"
#include "cuda/runs.cuh"
#include "cuda/scratch.cuh"
#include "cuda/tensors.cuh"

// Each warp takes a span. One pass finds the spans' totals, one block scans those, and a second
// pass writes. CUB's single pass reads less, but its float sums differ from run to run.
namespace narrowcast::cuda {
namespace {

constexpr int64_t kSpan = 8192;
constexpr int kWarpRun = kWarp * kRun;
constexpr int kTotalsThreads = kWarp * kWarp;

struct ScanLaunch {
  Source input;
  Sink output;
  int64_t count;
  Operator op;
  bool exclusive;
};

/// Totals of float32 spans are float64, so that long sums keep growing.
template <class T>
using Total = std::conditional_t<std::is_same_v<T, float>, double, T>;

/// Returns the fold of the lanes before this one, and sets `all` to that of the whole warp.
template <Operator kOp, class T>
__device__ __forceinline__ T scan_warp(T own, T& all) {
  const unsigned lane = threadIdx.x % kWarp;
#pragma unroll
  for (unsigned distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(kWholeWarp, own, distance);
    if (lane >= distance) own = combine<kOp>(earlier, own);
  }
  all = __shfl_sync(kWholeWarp, own, kWarp - 1);
  const T before = __shfl_up_sync(kWholeWarp, own, 1);
  return lane == 0 ? scan_identity<T>(kOp, false) : before;
}

/// Scans the warp's next runs. `start` stands for the earlier spans, and `total` for this one.
template <Operator kOp, class T>
__device__ __forceinline__ void scan_runs(Run<T>& run, T start, T& total, bool exclusive) {
#pragma unroll
  for (int i = 1; i < kRun; ++i) run.at[i] = combine<kOp>(run.at[i - 1], run.at[i]);
  T all;
  const T before = combine<kOp>(start, combine<kOp>(total, scan_warp<kOp>(run.at[kRun - 1], all)));
  total = combine<kOp>(total, all);
#pragma unroll
  for (T& value : run.at) value = combine<kOp>(before, value);
  if (!exclusive) return;
#pragma unroll
  for (int i = kRun - 1; i > 0; --i) run.at[i] = run.at[i - 1];
  run.at[0] = before;
}

/// Takes the warp's next runs. A pass that does not write needs only a total for each lane.
template <Operator kOp, class T>
__device__ __forceinline__ void take_runs(Run<T>& run, T start, T& total, bool exclusive,
                                          bool writes) {
  if (writes) return scan_runs<kOp>(run, start, total, exclusive);
#pragma unroll
  for (int i = 1; i < kRun; ++i) run.at[0] = combine<kOp>(run.at[0], run.at[i]);
  total = combine<kOp>(total, run.at[0]);
}

/// `kWidth` is the input's for a float32 sum, and otherwise 0. Without `writes`, this only sets
/// `totals`, for spans that are all whole. `totals` is null if there is one span.
template <class T, int kWidth>
__global__ void __launch_bounds__(kThreadsPerBlock)
    scan_spans(const __grid_constant__ ScanLaunch launch, Total<T>* totals, bool writes) {
  // The first pass runs backwards, so that the second finds its first spans in the cache.
  const int64_t block = writes ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
  const int64_t span = (block * kThreadsPerBlock + threadIdx.x) / kWarp;
  const int64_t begin = span * kSpan;
  if (writes ? begin >= launch.count : begin + kSpan >= launch.count) return;
  const auto size = static_cast<int>(lesser(kSpan, launch.count - begin));
  const int offset = static_cast<int>(threadIdx.x % kWarp) * kRun;
  const T start = writes && span != 0 ? static_cast<T>(totals[span - 1])
                                      : scan_identity<T>(launch.op, launch.exclusive);
  T total = scan_identity<T>(launch.op, false);
  if constexpr (kWidth != 0) {
    constexpr int kRuns = 4;
    for (int first = 0; first < size; first += kRuns * kWarpRun) {
      Pack<kWidth * kRun> packs[kRuns];
#pragma unroll
      for (int r = 0; r < kRuns; ++r) {
        const int at = first + r * kWarpRun + offset;
        packs[r] = fetch_run<kWidth>(launch.input.data, begin + at, size - at);
      }
#pragma unroll
      for (int r = 0; r < kRuns; ++r) {
        const int at = first + r * kWarpRun + offset;
        auto run = bit_cast<Run<float>>(upcast<kWidth, kRun>(launch.input.codec, packs[r]));
        take_runs<Operator::kSum>(run, start, total, launch.exclusive, writes);
        if (writes) launch.output.write(run, begin + at, size - at);
      }
    }
  } else {
    for (int first = 0; first < size; first += kWarpRun) {
      const int at = first + offset;
      Run<T> run = launch.input.read<T>(begin + at, size - at);
      with_operator<double>(launch.op, [&](auto constant) {
        take_runs<constant.value>(run, start, total, launch.exclusive, writes);
      });
      if (writes) launch.output.write(run, begin + at, size - at);
    }
  }
  if (writes) return;
  Total<T> all{};
  with_operator<double>(launch.op,
                        [&](auto constant) { scan_warp<constant.value, Total<T>>(total, all); });
  if (offset == 0) totals[span] = all;
}

/// An inclusive scan of 64-bit values in place by one block, each of whose warps takes a share.
template <class T>
__global__ void __launch_bounds__(kTotalsThreads)
    scan_totals(T* totals, int64_t count, Operator op, bool starts_shown) {
  __shared__ T shares[kWarp];
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned warp = threadIdx.x / kWarp;
  const int64_t size = divide_up(count, kTotalsThreads * kRun) * kWarpRun;
  const int64_t end = lesser(count, (warp + 1) * size);
  with_operator<double>(op, [&](auto constant) {
    constexpr Operator kOp = constant.value;
    const T nothing = scan_identity<T>(kOp, false);
    T share = nothing;
#pragma unroll 8
    for (int64_t at = warp * size + lane; at < end; at += kWarp) {
      share = combine<kOp>(share, totals[at]);
    }
    scan_warp<kOp>(share, share);
    if (lane == 0) shares[warp] = share;
    __syncthreads();
    T before = scan_identity<T>(kOp, starts_shown);
#pragma unroll 1
    for (unsigned w = 0; w < warp; ++w) before = combine<kOp>(before, shares[w]);
    T so_far = nothing;
    for (int64_t first = warp * size; first < end; first += kWarpRun) {
      const int64_t at = first + lane * kRun;
      auto run = bit_cast<Run<T>>(fetch_run<sizeof(T)>(totals, at, end - at));
      scan_runs<kOp>(run, before, so_far, false);
      put(bit_cast<Pack<sizeof run>>(run), totals, at * 8, (end - at) * 8);
    }
  });
}

template <class T, int kWidth = 0>
void scan_as(const ScanLaunch& launch, cudaStream_t stream) {
  const int64_t spans = divide_up(launch.count, kSpan);
  const unsigned blocks = blocks_for(spans * kWarp, 1);
  const Scratch<Total<T>> totals(spans - 1, stream);
  if (spans > 1) {
    scan_spans<T, kWidth><<<blocks, kThreadsPerBlock, 0, stream>>>(launch, totals.data(), false);
    scan_totals<<<1, kTotalsThreads, 0, stream>>>(totals.data(), spans - 1, launch.op,
                                                  launch.exclusive);
  }
  scan_spans<T, kWidth><<<blocks, kThreadsPerBlock, 0, stream>>>(launch, totals.data(), true);
}

}  // namespace

void scan(const DeviceInfo& device, const ScanJob& job, cudaStream_t stream) {
  const FoldPlan& plan = job.plan;
  const ScanLaunch launch{{device, plan.input, job.input},
                          {device, plan.output, job.output, job.first_index},
                          job.count,
                          plan.op,
                          job.exclusive};
  if (plan.method == FoldMethod::kFloat64) return scan_as<double>(launch, stream);
  if (plan.accumulator.id == NCAST_INT64) return scan_as<int64_t>(launch, stream);
  if (plan.accumulator.id == NCAST_UINT64) return scan_as<uint64_t>(launch, stream);
  with_word(plan.input.bits, [&](auto word) {
    if constexpr (sizeof word <= 4) scan_as<float, sizeof word>(launch, stream);
  });
}

void sum_up(Counter* counts, int64_t count, cudaStream_t stream) {
  scan_totals<<<1, kTotalsThreads, 0, stream>>>(reinterpret_cast<uint64_t*>(counts), count,
                                                Operator::kSum, false);
}

}  // namespace narrowcast::cuda
