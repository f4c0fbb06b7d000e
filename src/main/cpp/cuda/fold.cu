#include "cuda/fold_leaves.cuh"
#include "cuda/scratch.cuh"
#include "cuda/tensors.cuh"

// A team of threads folds a range: each takes every so many runs, and their states merge in a fixed
// tree. A first launch folds the whole pieces of long segments. A second gives each segment a team,
// which merges those pieces and folds the rest. No atomic and no property of the card decides the
// order, so the bits are the same from run to run.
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

/// A whole piece holds exactly one multiple of `kPiece`, which gives it its slot. Returns where the
/// piece of this slot begins, or -1 if it has none.
__device__ __forceinline__ int64_t piece_of(const Segments& segments, int64_t slot) {
  const int64_t position = slot * kPiece;
  int64_t segment = 0;
  for (int64_t left = segments.count; left > 1; left -= left / 2) {
    if (segments.begin(segment + left / 2) <= position) segment += left / 2;
  }
  const int64_t into_segment = position - segments.begin(segment);
  const int64_t begin = position - into_segment % kPiece;
  return into_segment >= 0 && begin + kPiece <= segments.end(segment) ? begin : -1;
}

enum class Stage { kPieces, kSegments };

/// `blockIdx.y` is the part of a complex element. A team has `1 << team_shift` threads.
template <class Leaf>
__global__ void __launch_bounds__(kThreadsPerBlock, 4)
    fold_ranges(const __grid_constant__ FoldLaunch launch, typename Leaf::Fold* pieces, Stage stage,
                int team_shift) {
  using Fold = typename Leaf::Fold;
  const FoldJob& job = launch.job;
  const int team = 1 << team_shift;
  const int member = static_cast<int>(threadIdx.x) & (team - 1);
  const int64_t item = thread_index() >> team_shift;
  const auto place_of = [&](int64_t index) { return index * job.plan.parts + blockIdx.y; };
  Fold state = Fold::start(job.plan);
  int64_t begin = 0;
  int64_t end = 0;
  int64_t whole_pieces = 0;
  if (stage == Stage::kPieces) {
    begin = piece_of(job.segments, item);
    if (begin < 0) return;
    end = begin + kPiece;
  } else if (item < job.segments.count) {
    begin = job.segments.begin(item);
    end = job.segments.end(item);
    whole_pieces = (end - begin) / kPiece;
#pragma unroll 8
    for (int64_t p = member; p < whole_pieces; p += team) {
      state.merge(job.plan, pieces[place_of(divide_up(begin, kPiece) + p)]);
    }
  }
  Step step{begin + whole_pieces * kPiece + member * kRun, team * kRun, end};
#pragma unroll 1
  for (; step.at < end; step.at += Leaf::kRuns * step.stride) Leaf::add(state, launch, step);
  merge_team(job.plan, state, team);
  if (member != 0) return;
  if (stage == Stage::kPieces) {
    pieces[place_of(item)] = state;
  } else if (item < job.segments.count) {
    state.finish(job, {place_of(item), begin, end - begin});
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

constexpr int kBlockShift = 8;
static_assert(1 << kBlockShift == kThreadsPerBlock);

/// Gives each thread a few runs of a usual segment, and none too many of the longest.
int choose_team_shift(const Segments& segments) {
  const int64_t usual = segments.last_end / segments.count;
  if (usual >= 16384) return kBlockShift;
  const int64_t threads = greater(usual / (2 * kRun), segments.longest / 1024);
  return highest_bit(static_cast<uint64_t>(lesser<int64_t>(threads, kWarp) | 1));
}

template <class Leaf>
void fold_with(const FoldLaunch& launch, cudaStream_t stream) {
  const Segments& segments = launch.job.segments;
  const unsigned parts = launch.job.plan.parts;
  const int64_t slots = segments.longest < kPiece ? 0 : divide_up(segments.last_end, kPiece);
  const Scratch<typename Leaf::Fold> pieces(slots * parts, stream);
  const auto run = [&](Stage stage, int64_t items, int team_shift) {
    const dim3 grid(blocks_for(items << team_shift, 1), parts);
    fold_ranges<Leaf>
        <<<grid, kThreadsPerBlock, 0, stream>>>(launch, pieces.data(), stage, team_shift);
  };
  if (slots != 0) run(Stage::kPieces, slots, kBlockShift);
  run(Stage::kSegments, segments.count, choose_team_shift(segments));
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
    case FoldMethod::kFloat32:
      return with_word(plan.input.bits, [&](auto word) {
        if constexpr (sizeof word <= 4) fold_with<FloatLeaf<sizeof word>>(launch, stream);
      });
    case FoldMethod::kExtreme:
    case FoldMethod::kLocation:
      return with_word(plan.input.bits,
                       [&](auto word) { fold_with<ExtremeLeaf<sizeof word>>(launch, stream); });
    case FoldMethod::kIntegers:
      return fold_with<IntegerLeaf>(launch, stream);
    case FoldMethod::kNorm:
      return fold_with<NormLeaf>(launch, stream);
    case FoldMethod::kExact:
      if (sums_by_code(job)) return sum_by_code(device, job, stream);
      return fold_with<ExactLeaf>(launch, stream);
    default:
      return fold_with<DoubleLeaf>(launch, stream);
  }
}

}  // namespace narrowcast::cuda
