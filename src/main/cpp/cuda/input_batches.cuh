#pragma once

namespace narrowcast::cuda {

/// Takes `source(k)` of each input in order, with up to `kBatch` loads in flight before the first
/// is used: whole batches go to `take_batch` as an array, and the rest to `take_one`.
template <int kBatch, class Source, class TakeBatch, class TakeOne>
__device__ __forceinline__ void for_each_batch(int input_count, const Source& source,
                                               const TakeBatch& take_batch,
                                               const TakeOne& take_one) {
  decltype(source(0)) codes[kBatch];
  int next = 0;
#pragma unroll 1
  for (; next + kBatch <= input_count; next += kBatch) {
#pragma unroll
    for (int k = 0; k < kBatch; ++k) codes[k] = source(next + k);
    take_batch(codes);
  }
  const int rest = input_count - next;
#pragma unroll
  for (int k = 0; k < kBatch - 1; ++k) {
    if (k < rest) codes[k] = source(next + k);
  }
#pragma unroll
  for (int k = 0; k < kBatch - 1; ++k) {
    if (k >= rest) return;
    take_one(codes[k]);
  }
}

/// The same, where all go to `take`.
template <int kBatch = 4, class Source, class Take>
__device__ __forceinline__ void for_each_input(int input_count, const Source& source,
                                               const Take& take) {
  const auto take_batch = [&](const auto& batch) {
#pragma unroll
    for (const auto& codes : batch) take(codes);
  };
  for_each_batch<kBatch>(input_count, source, take_batch, take);
}

}  // namespace narrowcast::cuda
