#pragma once

#include <algorithm>

#include "backend/reduce_plan.h"
#include "cuda/inputs.cuh"
#include "cuda/pack.cuh"
#include "cuda/support.cuh"

/// How an element-wise reduction is dealt to the threads of its kernels.
namespace narrowcast::cuda {

/// The values from `begin` to `end`, where they go, and the whole call's index of value 0.
struct Span {
  void* output;
  int64_t begin;
  int64_t end;
  int64_t first_index;

  /// The first of this thread's `count` values.
  __device__ int64_t mine(int count) const { return begin + thread_index() * count; }
};

/// A whole pack of input `k`, in a launch that `has_plain_addresses`.
template <int kBytes>
__device__ __forceinline__ Pack<kBytes> load_plainly(const Inputs& inputs, int k, int64_t offset) {
  const auto* address = static_cast<const char*>(inputs.addresses[k]) + offset;
  __builtin_assume(__isGlobal(address));
  return *reinterpret_cast<const Pack<kBytes>*>(address);
}

struct ReduceLaunch {
  const ReducePlan& plan;
  const void* const* addresses;
  const Inputs& inputs;
  void* output;
  int64_t count;
  int64_t first_index;
  cudaStream_t stream;

  /// Calls `launch(blocks, span)` for a kernel whose threads take `pack_count` real values each.
  template <class Launch>
  void in_packs(int pack_count, const Launch& launch) const {
    launch_aligned(addresses[0], width(), 16 / width(), count * plan.parts,
                   [&](int64_t begin, int64_t end) {
                     launch(blocks_for(end - begin, pack_count),
                            Span{output, begin, end, first_index * plan.parts});
                   });
  }

  /// Whether the inputs' addresses are all inline, and aligned where the span begins.
  bool has_plain_addresses(const Span& span) const {
    const auto is_aligned = [&](const void* address) {
      return (reinterpret_cast<uintptr_t>(address) + span.begin * width()) % 16 == 0;
    };
    return plan.input_count <= Inputs::kInline &&
           std::all_of(addresses, addresses + plan.input_count, is_aligned);
  }

  int width() const { return plan.input.bits / 8; }
};

/// Launches a plan of `Method::kExactFloats` and returns true, if it has a kernel over packs.
bool launch_true_sum(const ReduceLaunch& launch, bool hardware_fp8);

}  // namespace narrowcast::cuda
