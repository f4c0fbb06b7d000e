#include "cuda/runs.cuh"
#include "cuda/scratch.cuh"
#include "cuda/tensors.cuh"

namespace narrowcast::cuda {
namespace {

constexpr int kCountingThreads = 1024;
constexpr int kLoadsInFlight = 4;
constexpr int kMostSharedBins = 8192;

/// Enough blocks to fill the card, and for none to count to 2^32.
unsigned counting_blocks(int64_t count, int64_t resident) {
  const int64_t useful = divide_up(count, int64_t{kCountingThreads} * 16);
  return static_cast<unsigned>(greater(lesser(resident, useful), (count >> 31) + 1));
}

/// Shared memory holds counters for only a slice of the 16-bit codes. So the blocks of one
/// `blockIdx.y` read the same data, at about the same time, and each counts its own slice.
template <class Code>
__global__ void __launch_bounds__(kCountingThreads)
    count_slice(KeyOrder order, const Code* codes, int64_t count, uint32_t slice, Counter* totals) {
  extern __shared__ uint32_t table[];
  for (uint32_t i = threadIdx.x; i < slice; i += kCountingThreads) table[i] = 0;
  __syncthreads();
  const uint32_t first_code = blockIdx.x * slice;
  const auto note = [&](uint32_t code) {
    if (sizeof(Code) == 1 || code - first_code < slice) atomicAdd(&table[code - first_code], 1U);
  };
  constexpr int kInPack = 16 / sizeof(Code);
  const auto misalignment = -reinterpret_cast<uintptr_t>(codes) % 16 / sizeof(Code);
  const int64_t head = lesser<int64_t>(misalignment, count);
  const int64_t packs = (count - head) / kInPack;
  const int64_t tail = head + packs * kInPack;
  if (blockIdx.y == 0) {
    if (threadIdx.x < head) note(codes[threadIdx.x]);
    if (tail + threadIdx.x < count) note(codes[tail + threadIdx.x]);
  }
  const auto* body = reinterpret_cast<const Pack<16>*>(codes + head);
  constexpr int64_t kStep = kCountingThreads * kLoadsInFlight;
  for (int64_t at = blockIdx.y * kStep + threadIdx.x; at < packs; at += gridDim.y * kStep) {
    Pack<16> loaded[kLoadsInFlight];
#pragma unroll
    for (int p = 0; p < kLoadsInFlight; ++p) {
      loaded[p] = body[lesser(at + p * kCountingThreads, packs - 1)];
    }
#pragma unroll
    for (int p = 0; p < kLoadsInFlight; ++p) {
      if (at + p * kCountingThreads >= packs) break;
#pragma unroll
      for (int i = 0; i < kInPack; ++i) note(code_in<sizeof(Code)>(loaded[p], i));
    }
  }
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < slice; i += kCountingThreads) {
    if (table[i] != 0) atomicAdd(&totals[order.key(first_code + i)], Counter{table[i]});
  }
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    bin_totals(const __grid_constant__ Bins bins, const Counter* totals, Counter* counts) {
  const auto key = static_cast<uint16_t>(thread_index());
  if (totals[key] == 0) return;
  const int32_t bin = bins.find(bins.order.code(key));
  if (bin != Bins::kOutside) atomicAdd(&counts[bin], totals[key]);
}

template <class Code>
__global__ void __launch_bounds__(kCountingThreads)
    bin_samples(const __grid_constant__ Bins bins, const Code* samples, int64_t count,
                Counter* counts) {
  __shared__ uint32_t table[kMostSharedBins];
  const int32_t shared_bins = bins.count <= kMostSharedBins ? bins.count : 0;
  for (int32_t i = threadIdx.x; i < shared_bins; i += kCountingThreads) table[i] = 0;
  __syncthreads();
  constexpr int64_t kStep = kCountingThreads * kLoadsInFlight;
  for (int64_t at = blockIdx.x * kStep + threadIdx.x; at < count; at += gridDim.x * kStep) {
    Code loaded[kLoadsInFlight];
#pragma unroll
    for (int p = 0; p < kLoadsInFlight; ++p) {
      loaded[p] = samples[lesser(at + p * kCountingThreads, count - 1)];
    }
#pragma unroll
    for (int p = 0; p < kLoadsInFlight; ++p) {
      const int32_t bin = bins.find(loaded[p]);
      if (bin == Bins::kOutside || at + p * kCountingThreads >= count) continue;
      if (shared_bins != 0) {
        atomicAdd(&table[bin], 1U);
      } else {
        atomicAdd(&counts[bin], Counter{1});
      }
    }
  }
  __syncthreads();
  for (int32_t i = threadIdx.x; i < shared_bins; i += kCountingThreads) {
    if (table[i] != 0) atomicAdd(&counts[i], Counter{table[i]});
  }
}

template <class Code>
void count_keys_as(const cudaDeviceProp& card, const KeyOrder& order, const void* codes,
                   int64_t count, Counter* totals, cudaStream_t stream) {
  constexpr uint32_t kCodes = 1U << (8 * sizeof(Code));
  uint32_t slice = kCodes;
  while (slice * sizeof(uint32_t) > card.sharedMemPerBlockOptin) slice /= 2;
  const auto bytes = static_cast<int>(slice * sizeof(uint32_t));
  check(cudaFuncSetAttribute(count_slice<Code>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
        "reserving shared memory");
  const unsigned slices = kCodes / slice;
  const int resident = card.multiProcessorCount * (sizeof(Code) == 1 ? 2 : 1);
  const dim3 grid(slices, counting_blocks(count, resident / slices));
  count_slice<<<grid, kCountingThreads, bytes, stream>>>(order, static_cast<const Code*>(codes),
                                                         count, slice, totals);
}

}  // namespace

void count_keys(const DeviceInfo& device, const KeyOrder& order, const void* codes, int64_t count,
                Counter* totals, cudaStream_t stream) {
  queue_clear(totals, sizeof(Counter) << order.bits(), stream);
  const auto launch = order.bits() == 8 ? count_keys_as<uint8_t> : count_keys_as<uint16_t>;
  launch(device.properties, order, codes, count, totals, stream);
  check_launch();
}

void histogram(const DeviceInfo& device, const HistogramJob& job, cudaStream_t stream) {
  // A graph would read the thresholds at each replay, long after they are gone.
  refuse_capture(stream, "a histogram");
  Bins bins = job.bins;
  auto* counts = static_cast<Counter*>(job.counts);
  queue_clear(counts, bins.count * sizeof(Counter), stream);
  if (job.count == 0 || bins.threshold_count == 0) return;
  const Scratch<uint64_t> thresholds(bins.threshold_count, stream);
  queue_copy(bins.thresholds, thresholds.data(), bins.threshold_count * sizeof(uint64_t), stream);
  bins.thresholds = thresholds.data();
  with_word(bins.order.bits(), [&](auto word) {
    using Code = decltype(word);
    if constexpr (sizeof(Code) <= 2) {
      const int keys = 1 << bins.order.bits();
      const Scratch<Counter> totals(keys, stream);
      count_keys(device, bins.order, job.samples, job.count, totals.data(), stream);
      bin_totals<<<blocks_for(keys, 1), kThreadsPerBlock, 0, stream>>>(bins, totals.data(), counts);
    } else {
      const unsigned blocks = counting_blocks(job.count, 2 * device.properties.multiProcessorCount);
      bin_samples<<<blocks, kCountingThreads, 0, stream>>>(
          bins, static_cast<const Code*>(job.samples), job.count, counts);
    }
  });
}

}  // namespace narrowcast::cuda
