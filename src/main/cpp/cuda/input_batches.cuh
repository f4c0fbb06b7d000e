#pragma once

#include <type_traits>

namespace narrowcast::cuda {

/// Calls `body(source(k))` for each input in order, with several loads in flight before the first
/// is used.
template <class Source, class Body>
__device__ __forceinline__ void for_each_input(int input_count, const Source& source,
                                               const Body& body) {
  int next = 0;
  const auto take_batches = [&](auto size) {
#pragma unroll 1
    for (; next + size.value <= input_count; next += size.value) {
      decltype(source(0)) codes[size.value];
#pragma unroll
      for (int k = 0; k < size.value; ++k) codes[k] = source(next + k);
#pragma unroll
      for (int k = 0; k < size.value; ++k) body(codes[k]);
    }
  };
  take_batches(std::integral_constant<int, 4>{});
  take_batches(std::integral_constant<int, 2>{});
  if (next < input_count) body(source(next));
}

}  // namespace narrowcast::cuda
