#include "cuda/fold_leaves.cuh"
#include "cuda/tensors.cuh"

// The folds whose result no order changes. Each of a team's threads takes every so many runs.
namespace narrowcast::cuda {
namespace {

constexpr int64_t kPiece = 1 << 16;

/// Leaves the team's state with its first thread. A team is a block, or part of a warp.
template <class Fold>
__device__ __forceinline__ void merge_team(const FoldPlan& plan, Fold& state, int team) {
  struct Words {
    uint32_t at[sizeof(Fold) / 4];
  };
#pragma unroll 1
  for (int distance = 1; distance < lesser(team, kWarp); distance *= 2) {
    auto words = bit_cast<Words>(state);
#pragma unroll 6
    for (uint32_t& word : words.at) word = __shfl_xor_sync(kWholeWarp, word, distance);
    state.merge(plan, bit_cast<Fold>(words));
  }
  if (team <= kWarp) return;
  __shared__ Words warps[kThreadsPerBlock / kWarp];
  if (threadIdx.x % kWarp == 0) warps[threadIdx.x / kWarp] = bit_cast<Words>(state);
  __syncthreads();
  if (threadIdx.x != 0) return;
#pragma unroll 1
  for (int w = 1; w < kThreadsPerBlock / kWarp; ++w) state.merge(plan, bit_cast<Fold>(warps[w]));
}

template <class Leaf>
__global__ void __launch_bounds__(kThreadsPerBlock, 4)
    fold_ranges(const __grid_constant__ FoldLaunch launch, typename Leaf::Fold* pieces, Stage stage,
                int team_shift) {
  using Fold = typename Leaf::Fold;
  const FoldJob& job = launch.job;
  const int team = 1 << team_shift;
  const int member = static_cast<int>(threadIdx.x) & (team - 1);
  const int64_t item = thread_index() >> team_shift;
  Fold state = Fold::start(job.plan);
  int64_t begin = 0;
  int64_t end = 0;
  int64_t whole_pieces = 0;
  if (stage == Stage::kPieces) {
    begin = piece_of<kPiece>(job.segments, item);
    if (begin < 0) return;
    end = begin + kPiece;
  } else if (item < job.segments.count) {
    begin = job.segments.begin(item);
    end = job.segments.end(item);
    whole_pieces = (end - begin) / kPiece;
#pragma unroll 8
    for (int64_t p = member; p < whole_pieces; p += team) {
      state.merge(job.plan, pieces[place_of(job, divide_up(begin, kPiece) + p)]);
    }
  }
  Step step{begin + whole_pieces * kPiece + member * kRun, team * kRun, end};
#pragma unroll 1
  for (; step.at < end; step.at += Leaf::kRuns * step.stride) Leaf::add(state, launch, step);
  merge_team(job.plan, state, team);
  if (member != 0) return;
  if (stage == Stage::kPieces) {
    pieces[place_of(job, item)] = state;
  } else if (item < job.segments.count) {
    state.finish(job, {place_of(job, item), begin, end - begin});
  }
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    sum_counted(const __grid_constant__ FoldJob job, KeyOrder order, const Counter* totals) {
  const NarrowCodec codec(job.plan.input);
  ExactFold state;
  for (uint32_t key = threadIdx.x; key < 1U << order.bits(); key += kThreadsPerBlock) {
    state.sum.add(codec.decode(order.code(key)), totals[key]);
  }
  merge_team(job.plan, state, kThreadsPerBlock);
  if (threadIdx.x == 0) state.finish(job, {0, 0, job.segments.longest});
}

/// Gives each thread a few runs of a usual segment, and none too many of the longest.
int choose_team_shift(const Segments& segments) {
  const int64_t usual = segments.last_end / segments.count;
  if (usual >= 16384) return kBlockShift;
  const int64_t threads = greater(usual / (2 * kRun), segments.longest / 1024);
  return highest_bit(static_cast<uint64_t>(lesser<int64_t>(threads, kWarp) | 1));
}

template <class Leaf>
void fold_with(const FoldLaunch& launch, cudaStream_t stream) {
  launch_stages(fold_ranges<Leaf>, launch, kPiece, choose_team_shift(launch.job.segments), stream);
}

void sum_by_code(const DeviceInfo& device, const FoldJob& job, cudaStream_t stream) {
  const KeyOrder order(job.plan.input, false);
  const Scratch<Counter> totals(1 << order.bits(), stream);
  count_keys(device, order, job.input, job.segments.longest, totals.data(), stream);
  sum_counted<<<1, kThreadsPerBlock, 0, stream>>>(job, order, totals.data());
}

}  // namespace

void fold(const DeviceInfo& device, const FoldJob& job, cudaStream_t stream) {
  const FoldPlan& plan = job.plan;
  const FoldLaunch launch{job, {device, plan.input, job.input}, {device, plan.right, job.right}};
  switch (plan.method) {
    case FoldMethod::kExtreme:
    case FoldMethod::kLocation:
      return with_word(plan.input.bits,
                       [&](auto word) { fold_with<ExtremeLeaf<sizeof word>>(launch, stream); });
    case FoldMethod::kIntegers:
      return fold_with<IntegerLeaf>(launch, stream);
    case FoldMethod::kExact:
      if (sums_by_code(job)) return sum_by_code(device, job, stream);
      return fold_with<ExactLeaf>(launch, stream);
    default:
      return fold_in_order(launch, stream);
  }
}

}  // namespace narrowcast::cuda
