#include "backend/element.h"
#include "cuda/kernels.cuh"
#include "cuda/reducers.cuh"
#include "format/native.h"

namespace narrowcast::cuda {
namespace {

/// The values from `begin` to `end`, where they go, and the whole call's index of value 0.
struct Span {
  void* output;
  int64_t begin;
  int64_t end;
  int64_t first_index;

  /// The first of this thread's `count` values.
  __device__ int64_t mine(int count) const {
    return begin + (int64_t{blockIdx.x} * kThreadsPerBlock + threadIdx.x) * count;
  }
};

template <int kIn, int kOut, bool kWideSum>
__global__ void __launch_bounds__(kThreadsPerBlock)
    reduce_floats(const __grid_constant__ FloatReducer reducer,
                  const __grid_constant__ Inputs inputs, const Span span) {
  constexpr int kCount = 16 / kIn;
  const int64_t at = span.mine(kCount);
  if (at >= span.end) return;
  const auto valid = static_cast<int>(lesser<int64_t>(span.end - at, kCount));
  const auto source = [&](int k) { return fetch<16>(inputs[k], at * kIn, valid * kIn); };
  Pack<kOut * kCount> result;
  if constexpr (kWideSum) {
    result = reducer.sum<kIn, kOut, kCount>(source, span.first_index + at);
  } else {
    result = reducer.reduce<kIn, kOut, kCount>(source, span.first_index + at);
  }
  put(result, span.output, at * kOut, valid * kOut);
}

template <class T>
__global__ void __launch_bounds__(kThreadsPerBlock)
    reduce_natives(const __grid_constant__ ReducePlan plan, const __grid_constant__ Inputs inputs,
                   const Span span) {
  constexpr int64_t kWidth = sizeof(T);
  const int64_t at = span.mine(16 / kWidth);
  if (at >= span.end) return;
  const int64_t valid_bytes = (span.end - at) * kWidth;
  const auto source = [&](int k) { return fetch<16>(inputs[k], at * kWidth, valid_bytes); };
  put(reduce_native<T>(plan, source), span.output, at * kWidth, valid_bytes);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    reduce_elements(const __grid_constant__ ReducePlan plan, const __grid_constant__ Inputs inputs,
                    const Span span) {
  const int64_t at = span.mine(1);
  if (at < span.end) reduce_element(plan, inputs, span.output, at, span.first_index);
}

}  // namespace

void reduce(const DeviceInfo& device, const ReducePlan& plan, const void* const* addresses,
            void* output, int64_t count, const Execution& execution) {
  const cudaStream_t stream = stream_of(execution);
  const InputTable table(addresses, plan.input_count, stream);
  const auto launch_packs = [&](auto kernel, const auto& reducer) {
    const int width = plan.input.bits / 8;
    launch_aligned(addresses[0], width, 16 / width, count * plan.parts,
                   [&](int64_t begin, int64_t end) {
                     kernel<<<blocks_for(end - begin, 16 / width), kThreadsPerBlock, 0, stream>>>(
                         reducer, table.inputs(),
                         Span{output, begin, end, execution.first_index * plan.parts});
                   });
  };
  if (plan.runs_in_float32()) {
    with_widths(plan.input, plan.output.format, [&](auto in, auto out) {
      constexpr int kIn = decltype(in)::value;
      constexpr int kOut = decltype(out)::value;
      launch_packs(
          plan.is_wide_sum() ? reduce_floats<kIn, kOut, true> : reduce_floats<kIn, kOut, false>,
          FloatReducer(plan, device.hardware_fp8));
    });
  } else if (stays_native(plan)) {
    with_native_type(plan.input,
                     [&](auto zero) { launch_packs(reduce_natives<decltype(zero)>, plan); });
  } else {
    reduce_elements<<<blocks_for(count, 1), kThreadsPerBlock, 0, stream>>>(
        plan, table.inputs(), Span{output, 0, count, execution.first_index});
  }
  check_launch();
}

}  // namespace narrowcast::cuda
