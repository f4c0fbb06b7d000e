#pragma once

#include "format/operator.h"

namespace narrowcast::cuda {

/// `kCount` elements as float32. `kCount` is a multiple of 4.
template <int kCount>
struct Values {
  float at[kCount];

  /// The identity of addition is -0: starting from +0 would turn -0 + -0 into +0.
  __device__ __forceinline__ static Values empty_sum() {
    Values sum;
#pragma unroll
    for (float& value : sum.at) value = -0.0F;
    return sum;
  }
};

using Quad = Values<4>;

/// `result = result op term`, in float32.
template <int kCount>
__device__ __forceinline__ void fold(Values<kCount>& result, Operator op,
                                     const Values<kCount>& term) {
  with_operator<float>(op, [&](auto constant) {
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      result.at[i] = combine<constant.value>(result.at[i], term.at[i]);
  });
}

template <int kCount>
__device__ __forceinline__ void divide(Values<kCount>& values, float divisor) {
#pragma unroll
  for (float& value : values.at) value /= divisor;
}

}  // namespace narrowcast::cuda
