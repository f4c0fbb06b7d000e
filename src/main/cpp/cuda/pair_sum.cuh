#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "backend/reduce_plan.h"
#include "cuda/upcast.cuh"

/// Sums in a narrow accumulator, two elements to an instruction, by the GPU's 16-bit additions.
namespace narrowcast::cuda {

inline bool sums_in_pairs(const ReducePlan& plan) {
  const Encoding& accumulator = plan.accumulator;
  if (plan.method != Method::kRoundEachStep || plan.op != Operator::kSum) return false;
  if (plan.input.bits == 16) return accumulator.is_ieee_default();
  return accumulator.format.bits == 8 || accumulator.rounding == Rounding::kNearestEven;
}

/// `kCount` times -0, in either 16-bit format.
template <int kCount>
__device__ __forceinline__ Pack<2 * kCount> empty_pair_sum() {
  Pack<2 * kCount> sum;
#pragma unroll
  for (uint32_t& word : sum.words) word = 0x8000 * kEachHalf;
  return sum;
}

template <Path kPath, int kBytes>
__device__ __forceinline__ void add_pairs(Pack<kBytes>& sum, const Pack<kBytes>& term) {
  using Pair = std::conditional_t<kPath == Path::kFloat16, __half2, __nv_bfloat162>;
  using Raw = std::conditional_t<kPath == Path::kFloat16, __half2_raw, __nv_bfloat162_raw>;
#pragma unroll
  for (int w = 0; w < kBytes / 4; ++w) {
    const Pair pair =
        __hadd2(Pair(bit_cast<Raw>(sum.words[w])), Pair(bit_cast<Raw>(term.words[w])));
    sum.words[w] = bit_cast<uint32_t>(Raw(pair));
  }
}

/// Rounds a pair of float16 to the fraction bits of an accumulator, which may be float16 itself.
class PairRounding {
 public:
  /// The pairs hold values over `unit`.
  PairRounding(const NarrowCodec& accumulator, float unit)
      : largest_(float_of(accumulator.largest_bits) / unit), dropped_(accumulator.shift - 13) {
    const uint32_t step = 1U << dropped_;
    const uint32_t ties_to_even = dropped_ != 0 && accumulator.rounding == Rounding::kNearestEven;
    push_ = (step / 2 - ties_to_even) * kEachHalf;
    push_if_odd_ = ties_to_even * kEachHalf;
    kept_ = ~((step - 1) * kEachHalf);
  }

  __device__ __forceinline__ uint32_t round(uint32_t pair) const {
    return (pair + push_ + (pair >> dropped_ & push_if_odd_)) & kept_;
  }

  __device__ __forceinline__ bool holds(float magnitude) const { return magnitude <= largest_; }

 private:
  float largest_;
  int32_t dropped_;
  uint32_t push_;
  uint32_t push_if_odd_;
  uint32_t kept_;
};

/// A running sum of 8-bit floats, whose codec takes the software path.
///
/// Each step rounds twice, to float16 and then to the accumulator, and still gives the right bits:
/// float16's 11 digits either hold the sum, or are more than twice the format's.
template <int kCount>
class Float8Sum {
 public:
  __device__ __forceinline__ Float8Sum(const VectorCodec& codec, const PairRounding& rounding)
      : codec_(codec), rounding_(rounding) {}

  __device__ __forceinline__ void add(const Pack<kCount>& codes) {
    if (codec_.has_rare_codes) met_rare_code_ |= holds_rare_codes(codec_, codes);
    Pack<2 * kCount> term;
#pragma unroll
    for (int w = 0; w < kCount / 4; ++w) {
      const uint2 pairs = shift_into_halves(codec_, codes.words[w]);
      term.words[2 * w] = pairs.x;
      term.words[2 * w + 1] = pairs.y;
    }
    add_pairs<Path::kFloat16>(sum_, term);
#pragma unroll
    for (uint32_t& pair : sum_.words) {
      pair = rounding_.round(pair);
      peak_ = __hmax2(peak_, __habs2(bit_cast<__half2_raw>(pair)));
    }
  }

  /// Returns false if an input held a rare code, or a step overflowed.
  __device__ __forceinline__ bool finish(Values<kCount>& total) const {
    total = widen<2, kCount, Path::kFloat16>(codec_, sum_);
#pragma unroll
    for (float& value : total.at) value *= codec_.unit;
    return !met_rare_code_ && rounding_.holds(fmaxf(__low2float(peak_), __high2float(peak_)));
  }

 private:
  const VectorCodec& codec_;
  const PairRounding& rounding_;
  Pack<2 * kCount> sum_ = empty_pair_sum<kCount>();
  __half2 peak_ = __half2_raw{0, 0};
  bool met_rare_code_ = false;
};

}  // namespace narrowcast::cuda
