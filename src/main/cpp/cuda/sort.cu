#include <cub/device/device_radix_sort.cuh>

#include "cuda/runs.cuh"
#include "cuda/scratch.cuh"
#include "cuda/tensors.cuh"

// Keys alone of 8 or 16 bits are counted. CUB sorts the rest, as unsigned words of 32 or 64 bits.
namespace narrowcast::cuda {
namespace {

/// Each warp fills this many packs a lane, so that most packs continue the one before.
constexpr int kPacksOfFill = 16;

/// Writes each key's code up to `ends[key]`. Packs are counted from a 16-byte boundary.
template <class Code>
__global__ void __launch_bounds__(kThreadsPerBlock)
    fill_runs(KeyOrder order, const Counter* ends, Code* codes, int64_t count) {
  constexpr int kInPack = 16 / sizeof(Code);
  const auto lead = static_cast<int64_t>(reinterpret_cast<uintptr_t>(codes) % 16 / sizeof(Code));
  const int64_t first_pack = thread_index() / kWarp * kWarp * kPacksOfFill + threadIdx.x % kWarp;
  int64_t end = 0;
  Code code = 0;
  const auto seek = [&](int64_t at) {
    if (at < end) return;
    uint32_t key = 0;
#pragma unroll 1
    for (uint32_t step = 1U << (8 * sizeof(Code) - 1); step != 0; step /= 2) {
      if (static_cast<int64_t>(ends[key + step - 1]) <= at) key += step;
    }
    end = static_cast<int64_t>(ends[key]);
    code = static_cast<Code>(order.code(key));
  };
#pragma unroll 1
  for (int p = 0; p < kPacksOfFill; ++p) {
    const int64_t at = (first_pack + p * kWarp) * kInPack - lead;
    if (at >= count) return;
    seek(greater<int64_t>(at, 0));
    if (at >= 0 && at + kInPack <= end) {
      const uint32_t word = code * (sizeof(Code) == 1 ? 0x01010101U : 0x00010001U);
      *reinterpret_cast<uint4*>(codes + at) = {word, word, word, word};
      continue;
    }
    for (int64_t i = greater<int64_t>(at, 0); i < lesser(at + kInPack, count); ++i) {
      seek(i);
      codes[i] = code;
    }
  }
}

template <class Code>
void sort_by_counting(const DeviceInfo& device, const SortJob& job, cudaStream_t stream) {
  const int keys = 1 << job.order.bits();
  const Scratch<Counter> ends(keys, stream);
  count_keys(device, job.order, job.keys, job.count, ends.data(), stream);
  sum_up(ends.data(), keys, stream);
  const int64_t packs = job.count * sizeof(Code) / 16 + 2;
  fill_runs<<<blocks_for(packs, kPacksOfFill), kThreadsPerBlock, 0, stream>>>(
      job.order, ends.data(), static_cast<Code*>(job.keys), job.count);
}

/// The bytes of working memory that one of CUB's sorts asks for. With none it would only ask again.
template <class Sort>
size_t storage_for(const Sort& sort) {
  size_t bytes = 0;
  sort(nullptr, bytes);
  return greater<size_t>(bytes, 1);
}

template <class Word>
__global__ void __launch_bounds__(kThreadsPerBlock)
    recode(KeyOrder order, bool to_keys, const Word* input, Word* output, int64_t count) {
  const int64_t i = thread_index();
  if (i < count) output[i] = to_keys ? order.key(input[i]) : order.code(input[i]);
}

template <class Word>
void sort_words(const SortJob& job, cudaStream_t stream) {
  auto* codes = static_cast<Word*>(job.keys);
  const Scratch<Word> spare(job.count, stream);
  cub::DoubleBuffer<Word> keys(spare.data(), codes);
  const auto sort = [&](void* storage, size_t& bytes) {
    check(cub::DeviceRadixSort::SortKeys(storage, bytes, keys, job.count, 0, job.order.bits(),
                                         stream),
          "sorting");
  };
  size_t bytes = storage_for(sort);
  const Scratch<char> storage(bytes, stream);
  const unsigned blocks = blocks_for(job.count, 1);
  recode<<<blocks, kThreadsPerBlock, 0, stream>>>(job.order, true, codes, spare.data(), job.count);
  sort(storage.data(), bytes);
  recode<<<blocks, kThreadsPerBlock, 0, stream>>>(job.order, false, keys.Current(), codes,
                                                  job.count);
}

/// Reads the keys at `job.indices` if they were selected, and otherwise sets those to 0, 1, 2...
template <class Code, class Word>
__global__ void __launch_bounds__(kThreadsPerBlock)
    read_keys(const __grid_constant__ ArgsortJob job, Word* keys) {
  const int64_t i = thread_index();
  if (i >= job.wanted) return;
  const bool takes_all = job.wanted == job.count;
  if (takes_all) store(job.indices, i, i);
  const Word code = load<Code>(job.keys, takes_all ? i : load<int64_t>(job.indices, i));
  keys[i] = job.order.stable_key(code);
}

template <class Code>
void order_indices(const ArgsortJob& job, cudaStream_t stream) {
  using Word = std::conditional_t<sizeof(Code) == 8, uint64_t, uint32_t>;
  const Scratch<Word> first_keys(job.wanted, stream);
  const Scratch<Word> spare_keys(job.wanted, stream);
  const Scratch<int64_t> spare_indices(job.wanted, stream);
  cub::DoubleBuffer<Word> keys(first_keys.data(), spare_keys.data());
  cub::DoubleBuffer<int64_t> indices(static_cast<int64_t*>(job.indices), spare_indices.data());
  const auto sort = [&](void* storage, size_t& bytes) {
    check(cub::DeviceRadixSort::SortPairs(storage, bytes, keys, indices, job.wanted, 0,
                                          job.order.bits(), stream),
          "sorting");
  };
  size_t bytes = storage_for(sort);
  const Scratch<char> storage(bytes, stream);
  read_keys<Code><<<blocks_for(job.wanted, 1), kThreadsPerBlock, 0, stream>>>(job, keys.Current());
  sort(storage.data(), bytes);
  queue_copy(indices.Current(), job.indices, job.wanted * sizeof(int64_t), stream);
}

template <class Word>
__global__ void __launch_bounds__(kThreadsPerBlock)
    gather_words(const Word* input, int words, const int64_t* indices, Word* output,
                 int64_t count) {
  const int64_t i = thread_index();
  if (i >= count) return;
  for (int w = 0; w < words; ++w) output[i * words + w] = input[indices[i] * words + w];
}

void gather(const void* input, int bytes, const void* indices, void* output, int64_t count,
            cudaStream_t stream) {
  // A complex element is only aligned as its parts are.
  const auto places = reinterpret_cast<uintptr_t>(input) | reinterpret_cast<uintptr_t>(output);
  int word_bytes = lesser(bytes, 8);
  while (places % word_bytes != 0) word_bytes /= 2;
  with_word(8 * word_bytes, [&](auto zero) {
    using Word = decltype(zero);
    gather_words<<<blocks_for(count, 1), kThreadsPerBlock, 0, stream>>>(
        static_cast<const Word*>(input), bytes / word_bytes, static_cast<const int64_t*>(indices),
        static_cast<Word*>(output), count);
  });
}

void sort_by_key(const DeviceInfo& device, const SortJob& job, cudaStream_t stream) {
  const Scratch<int64_t> indices(job.count, stream);
  argsort(device, {job.order, job.keys, job.count, nullptr, indices.data(), job.count}, stream);
  const int key_bytes = job.order.bits() / 8;
  const Scratch<char> moved(job.count * greater(key_bytes, job.value_bytes), stream);
  const auto reorder = [&](void* data, int bytes) {
    gather(data, bytes, indices.data(), moved.data(), job.count, stream);
    check_launch();
    queue_copy(moved.data(), data, job.count * bytes, stream);
  };
  reorder(job.keys, key_bytes);
  reorder(job.values, job.value_bytes);
}

}  // namespace

void argsort(const DeviceInfo&, const ArgsortJob& job, cudaStream_t stream) {
  if (job.wanted != job.count) select_first(job, stream);
  with_word(job.order.bits(), [&](auto zero) { order_indices<decltype(zero)>(job, stream); });
  if (job.sorted == nullptr) return;
  gather(job.keys, job.order.bits() / 8, job.indices, job.sorted, job.wanted, stream);
}

void sort(const DeviceInfo& device, const SortJob& job, cudaStream_t stream) {
  if (job.values != nullptr) return sort_by_key(device, job, stream);
  with_word(job.order.bits(), [&](auto zero) {
    if constexpr (sizeof zero <= 2) {
      sort_by_counting<decltype(zero)>(device, job, stream);
    } else {
      sort_words<decltype(zero)>(job, stream);
    }
  });
}

}  // namespace narrowcast::cuda
