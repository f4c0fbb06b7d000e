#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/radix_sort.h"
#include "cpu/tensor_kernels.h"
#include "cpu/tensors.h"

namespace narrowcast::cpu {
namespace {

template <class Key>
void sort_by_counting(const SortJob& job, const Execution& execution) {
  const auto totals = count_codes(job.order.bits(), job.keys, job.count, execution);
  std::vector<int64_t> ends(totals.size());
  int64_t placed = 0;
  for (uint32_t key = 0; key < totals.size(); ++key) {
    ends[key] = placed += totals[job.order.code(key)];
  }
  for_each_range(job.count, sizeof(Key), kBlock, execution, [&](int64_t at, int64_t end) {
    void* keys = job.keys;
    for (auto run = std::upper_bound(ends.begin(), ends.end(), at); at < end; ++run) {
      const Key code = job.order.code(static_cast<Key>(run - ends.begin()));
      for (const int64_t until = lesser(*run, end); at < until; ++at) store(keys, at, code);
    }
  });
}

template <class Key>
void sort_keys(const SortJob& job, const Execution& execution) {
  if constexpr (sizeof(Key) <= 2) {
    if (repays_counting_codes(job.order.bits(), job.count)) {
      return sort_by_counting<Key>(job, execution);
    }
  }
  const auto replace_each = [&](auto change) {
    for_each_range(job.count, sizeof(Key), kBlock, execution, [&](int64_t begin, int64_t end) {
      const SortJob local = job;  // Stores cannot alias it.
      for (int64_t i = begin; i < end; ++i) {
        store(local.keys, i, change(local.order, load<Key>(local.keys, i)));
      }
    });
  };
  RadixSort<Key> sorter(job.count, false, execution);
  replace_each([](const KeyOrder& order, Key code) { return order.key(code); });
  sorter.run(job.keys, nullptr);
  replace_each([](const KeyOrder& order, Key key) { return order.code(key); });
}

template <class Key>
void order_all(const ArgsortJob& job, void* indices, const Execution& execution) {
  const TensorKernels& loops = tensor_kernels();
  const Scratch<Key> keys(job.count);
  RadixSort<Key> sorter(job.count, true, execution);
  for_each_range(job.count, sizeof(int64_t), kBlock, execution, [&](int64_t begin, int64_t end) {
    loops.stable_keys(job.order, static_cast<const char*>(job.keys) + begin * sizeof(Key),
                      &keys[begin], end - begin);
    for (int64_t i = begin; i < end; ++i) store(indices, i, i);
  });
  sorter.run(keys.data(), indices);
}

/// A key and its index.
using Candidate = std::pair<uint64_t, int64_t>;

/// Leaves the first `job.wanted` of a range at the front of `kept`, which has room for twice that
/// and a block. Whenever it fills up, the bar for the keys that follow rises.
template <class Key>
void keep_first(const ArgsortJob& job, int64_t begin, int64_t end, Candidate* kept) {
  const TensorKernels& loops = tensor_kernels();
  int64_t size = 0;
  const auto prune = [&] {
    std::nth_element(kept, kept + job.wanted - 1, kept + size);
    size = job.wanted;
    return static_cast<Key>(kept[size - 1].first);
  };
  bool has_bar = false;
  Key bar = 0;
  for (int64_t at = begin; at < end; at += kBlock) {
    const int64_t count = lesser(kBlock, end - at);
    Key keys[kBlock];
    loops.stable_keys(job.order, static_cast<const char*>(job.keys) + at * sizeof(Key), keys,
                      count);
    Key passing = 0;
    for (int64_t i = 0; i < count; ++i) passing |= keys[i] < bar ? 1 : 0;
    if (has_bar && passing == 0) continue;
    for (int64_t i = 0; i < count; ++i) {
      if (!has_bar || keys[i] < bar) kept[size++] = {keys[i], at + i};
    }
    if (size < 2 * job.wanted) continue;
    bar = prune();
    has_bar = true;
  }
  prune();
}

template <class Key>
void order_first(const ArgsortJob& job, const Execution& execution) {
  const int64_t room = 2 * job.wanted + kBlock;
  const Shares shares(job.count, greater<int64_t>(4 * room, 1 << 19), execution);
  const Scratch<Candidate> kept(shares.count() * room);
  shares.run([&](int64_t share, int64_t begin, int64_t end) {
    keep_first<Key>(job, begin, end, &kept[share * room]);
  });
  for (int64_t share = 1; share < shares.count(); ++share) {
    std::copy_n(&kept[share * room], job.wanted, &kept[job.wanted]);
    std::nth_element(kept.data(), &kept[job.wanted - 1], &kept[2 * job.wanted]);
  }
  std::sort(kept.data(), &kept[job.wanted]);
  for (int64_t i = 0; i < job.wanted; ++i) store(job.indices, i, kept[i].second);
}

void gather(const void* input, int bytes, const void* indices, void* output, int64_t count,
            const Execution& execution) {
  const int words = greater(bytes / 8, 1);
  with_word(8 * bytes / words, [&](auto zero) {
    for_each_range(count, 64, kBlock, execution, [&](int64_t begin, int64_t end) {
      for (int word = 0; word < words; ++word) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t from = load<int64_t>(indices, i) * words + word;
          store(output, i * words + word, load<decltype(zero)>(input, from));
        }
      }
    });
  });
}

}  // namespace

void CpuTensors::argsort(const ArgsortJob& job, const Execution& execution) {
  with_word(job.order.bits(), [&](auto zero) {
    using Key = decltype(zero);
    // A share of a huge input has at least 2^30 keys, and must hold all that are wanted.
    if (job.wanted <= lesser<int64_t>(job.count / 16, 1 << 29)) {
      return order_first<Key>(job, execution);
    }
    const Scratch<int64_t> all(job.wanted == job.count ? 0 : job.count);
    order_all<Key>(job, job.wanted == job.count ? job.indices : all.data(), execution);
    if (job.wanted != job.count) std::memcpy(job.indices, all.data(), job.wanted * sizeof(int64_t));
  });
  if (job.sorted == nullptr) return;
  gather(job.keys, job.order.bits() / 8, job.indices, job.sorted, job.wanted, execution);
}

void CpuTensors::sort(const SortJob& job, const Execution& execution) {
  if (job.values == nullptr) {
    return with_word(job.order.bits(),
                     [&](auto zero) { sort_keys<decltype(zero)>(job, execution); });
  }
  const Scratch<int64_t> indices(job.count);
  argsort({job.order, job.keys, job.count, nullptr, indices.data(), job.count}, execution);
  const int key_bytes = job.order.bits() / 8;
  const Scratch<char> moved(job.count * greater(key_bytes, job.value_bytes));
  for (const auto& [data, bytes] :
       {std::pair(job.keys, key_bytes), {job.values, job.value_bytes}}) {
    gather(data, bytes, indices.data(), moved.data(), job.count, execution);
    std::memcpy(data, moved.data(), job.count * bytes);
  }
}

}  // namespace narrowcast::cpu
