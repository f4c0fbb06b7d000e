#pragma once

#include <cstdint>
#include <type_traits>

#include "backend/exact_element.h"
#include "cuda/input_batches.cuh"
#include "cuda/pack.cuh"

/// The few values of a true sum that a kernel's usual path leaves open, done again one by one.
namespace narrowcast::cuda {

/// Where a pack's values lie.
template <class Inputs>
struct PackPlace {
  Inputs inputs;
  int64_t first;
  /// How many values there are from `first` on; it may be more than a pack holds.
  int valid;
  /// The first one's position in the whole call, for stochastic rounding.
  int64_t index;
};

/// Two packs of codes. Where they have the same code, that is the result; the others are open.
template <int kBytes>
struct Candidates {
  Pack<kBytes> lower;
  Pack<kBytes> upper;

  __device__ __forceinline__ void open_all() {
#pragma unroll
    for (int w = 0; w < kBytes / 4; ++w) lower.words[w] = ~upper.words[w];
  }

  __device__ __forceinline__ bool agree() const {
    uint32_t difference = 0;
#pragma unroll
    for (int w = 0; w < kBytes / 4; ++w) difference |= lower.words[w] ^ upper.words[w];
    return __builtin_expect(difference == 0, true);
  }
};

namespace settle_detail {

/// `store_true_sum` with its loads in batches. One at a time they would take ten times as long as
/// the usual path, and a kernel ends only with its slowest thread.
template <int kIn, class Inputs>
__device__ __noinline__ void redo(const ReducePlan& plan, const PackPlace<Inputs>& place, int i,
                                  void* codes) {
  using Code = std::conditional_t<kIn == 1, uint8_t, std::conditional_t<kIn == 2, uint16_t, float>>;
  const NarrowCodec codec(kIn < 4 ? plan.input : format_of<NCAST_FLOAT16>());
  const Inputs inputs = place.inputs;
  const int64_t at = place.first + i;
  CompensatedSum sum{-0.0, 0};
  const auto source = [&](int k) { return load<Code>(inputs[k], at); };
  for_each_input<8>(plan.input_count, source, [&](Code code) {
    if constexpr (kIn < 4) {
      sum = sum.plus(codec.decode(code));
    } else {
      sum = sum.plus(code);
    }
  });
  store_compensated(plan, sum, place.inputs, at, codes, i, place.index + i);
}

}  // namespace settle_detail

/// Returns the true codes.
template <int kIn, int kOut, int kBytes, class Inputs>
__device__ __noinline__ Pack<kBytes> settle(const ReducePlan& plan, const PackPlace<Inputs> place,
                                            const Candidates<kBytes> candidates) {
  uint32_t open = 0;
#pragma unroll
  for (int byte = 0; byte < kBytes; ++byte) {
    const uint32_t difference = candidates.lower.words[byte / 4] ^ candidates.upper.words[byte / 4];
    open |= (difference >> byte % 4 * 8 & 0xFF) != 0 ? 1U << byte / kOut : 0;
  }
  Pack<kBytes> codes = candidates.upper;
  // A warp's threads each take their next open value together, wherever it is in their packs.
  for (open &= (1U << lesser(place.valid, kBytes / kOut)) - 1; open != 0; open &= open - 1) {
    const int i = __ffs(static_cast<int>(open)) - 1;
    if constexpr (kIn == 8) {
      store_long_sum(plan, place.inputs, place.first + i, &codes, i, place.index + i);
    } else {
      settle_detail::redo<kIn>(plan, place, i, &codes);
    }
  }
  return codes;
}

}  // namespace narrowcast::cuda
