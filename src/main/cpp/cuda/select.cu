#include <cub/block/block_scan.cuh>

#include "cuda/runs.cuh"
#include "cuda/scratch.cuh"
#include "cuda/tensors.cuh"

// Top-k without sorting everything. Counting one byte of the keys at a time finds the bar: the key
// that comes k-th. Then the indices of all keys below it are packed, and the first few at it.
namespace narrowcast::cuda {
namespace {

constexpr int kDigits = kThreadsPerBlock;
static_assert(kDigits == 256);
constexpr int64_t kSpan = 16384;  ///< The keys of one warp.

struct Search {
  Counter counts[kDigits];  ///< Of the next byte, among the keys that start as the bar does.
  uint64_t bar;             ///< Its bytes so far, in their places.
  int64_t below;            ///< How many keys are known to be below it.
};

/// Calls `body(keys, at, valid)` for this thread's runs of its warp's span. A warp stays together.
template <class Body>
__device__ __forceinline__ void for_each_run(const ArgsortJob& job, const Body& body) {
  const int64_t begin = thread_index() / kWarp * kSpan;
  for (int64_t first = begin; first < lesser(begin + kSpan, job.count); first += kWarp * kRun) {
    const int64_t at = first + threadIdx.x % kWarp * kRun;
    Run<uint64_t> keys = read_codes(job.order.bits(), job.keys, at, job.count - at);
    if (job.order.bits() == 64) {
#pragma unroll
      for (uint64_t& key : keys.at) key = job.order.stable_key(key);
    } else {
#pragma unroll
      for (uint64_t& key : keys.at) key = job.order.stable_key(static_cast<uint32_t>(key));
    }
    body(keys, at, static_cast<int>(lesser<int64_t>(job.count - at, kRun)));
  }
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    count_digits(const __grid_constant__ ArgsortJob job, int shift, Search* search) {
  __shared__ uint32_t table[kDigits];
  table[threadIdx.x] = 0;
  __syncthreads();
  const uint64_t bar = search->bar;
  for_each_run(job, [&](const Run<uint64_t>& keys, int64_t, int valid) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const uint64_t digit = (keys.at[i] ^ bar) >> shift;
      if (i < valid && digit < kDigits) atomicAdd(&table[digit], 1U);
    }
  });
  __syncthreads();
  if (table[threadIdx.x] != 0) atomicAdd(&search->counts[threadIdx.x], Counter{table[threadIdx.x]});
}

__global__ void __launch_bounds__(kDigits) choose_digit(int64_t wanted, int shift, Search* search) {
  using BlockScan = cub::BlockScan<int64_t, kDigits>;
  __shared__ BlockScan::TempStorage storage;
  const auto own = static_cast<int64_t>(search->counts[threadIdx.x]);
  search->counts[threadIdx.x] = 0;
  int64_t below = 0;
  BlockScan(storage).ExclusiveSum(own, below);
  below += search->below;
  __syncthreads();
  if (below >= wanted || below + own < wanted) return;
  search->bar |= uint64_t{threadIdx.x} << shift;
  search->below = below;
}

/// Counts of keys below the bar and at it, in the two halves of a word.
constexpr uint32_t kOneBelow = 1;
constexpr uint32_t kOneAt = 1 << 16;
static_assert(kSpan < kOneAt);

__device__ __forceinline__ uint32_t tally(const Run<uint64_t>& keys, int valid, uint64_t bar) {
  uint32_t sum = 0;
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    if (i < valid && keys.at[i] <= bar) sum += keys.at[i] < bar ? kOneBelow : kOneAt;
  }
  return sum;
}

using WarpScan = cub::WarpScan<uint32_t>;

/// `counts` has each span's keys below the bar, and then each span's keys at it.
__global__ void __launch_bounds__(kThreadsPerBlock)
    count_passing(const __grid_constant__ ArgsortJob job, const Search* search, int64_t spans,
                  Counter* counts) {
  __shared__ WarpScan::TempStorage storage[kThreadsPerBlock / kWarp];
  const int64_t span = thread_index() / kWarp;
  const uint64_t bar = search->bar;
  uint32_t sum = 0;
  for_each_run(
      job, [&](const Run<uint64_t>& keys, int64_t, int valid) { sum += tally(keys, valid, bar); });
  WarpScan(storage[threadIdx.x / kWarp]).InclusiveSum(sum, sum);
  if (span >= spans || threadIdx.x % kWarp != kWarp - 1) return;
  counts[span] = sum % kOneAt;
  counts[spans + span] = sum / kOneAt;
}

/// `ends` is the running sum of those counts.
__global__ void __launch_bounds__(kThreadsPerBlock)
    pack_passing(const __grid_constant__ ArgsortJob job, const Search* search, int64_t spans,
                 const Counter* ends) {
  __shared__ WarpScan::TempStorage storage[kThreadsPerBlock / kWarp];
  const int64_t span = thread_index() / kWarp;
  if (span >= spans) return;
  const auto wanted = static_cast<Counter>(job.wanted);
  const Counter first_below = span == 0 ? 0 : ends[span - 1];
  const Counter first_at = ends[spans + span - 1];
  if (first_below == ends[span] && first_at >= lesser(wanted, ends[spans + span])) return;
  const uint64_t bar = search->bar;
  uint32_t earlier = 0;
  for_each_run(job, [&](const Run<uint64_t>& keys, int64_t at, int valid) {
    uint32_t before = 0;
    uint32_t all = 0;
    WarpScan(storage[threadIdx.x / kWarp]).ExclusiveSum(tally(keys, valid, bar), before, all);
    before += earlier;
    earlier += all;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (i >= valid || keys.at[i] > bar) continue;
      const bool is_below = keys.at[i] < bar;
      const Counter place = is_below ? first_below + before % kOneAt : first_at + before / kOneAt;
      before += is_below ? kOneBelow : kOneAt;
      if (place < wanted) store<int64_t>(job.indices, static_cast<int64_t>(place), at + i);
    }
  });
}

}  // namespace

void select_first(const ArgsortJob& job, cudaStream_t stream) {
  const int64_t spans = divide_up(job.count, kSpan);
  const unsigned blocks = blocks_for(spans * kWarp, 1);
  const Scratch<Search> search(1, stream);
  const Scratch<Counter> counts(2 * spans, stream);
  queue_clear(search.data(), sizeof(Search), stream);
  for (int shift = job.order.bits() - 8; shift >= 0; shift -= 8) {
    count_digits<<<blocks, kThreadsPerBlock, 0, stream>>>(job, shift, search.data());
    choose_digit<<<1, kDigits, 0, stream>>>(job.wanted, shift, search.data());
  }
  count_passing<<<blocks, kThreadsPerBlock, 0, stream>>>(job, search.data(), spans, counts.data());
  sum_up(counts.data(), 2 * spans, stream);
  pack_passing<<<blocks, kThreadsPerBlock, 0, stream>>>(job, search.data(), spans, counts.data());
  check_launch();
}

}  // namespace narrowcast::cuda
