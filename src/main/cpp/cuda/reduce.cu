#include "backend/element.h"
#include "cuda/kernels.cuh"
#include "cuda/reduce_launch.cuh"
#include "cuda/reducers.cuh"
#include "format/native.h"

namespace narrowcast::cuda {
namespace {

/// Reduces `kCount` values from `at` on, at any alignment, and none past the span's end.
template <int kIn, int kOut, int kCount>
__device__ __forceinline__ void reduce_pack(const FloatReducer& reducer, const Inputs& inputs,
                                            const Span& span, int64_t at) {
  const auto valid = static_cast<int>(lesser<int64_t>(span.end - at, kCount));
  const auto source = [&](int k) { return fetch<kIn * kCount>(inputs[k], at * kIn, valid * kIn); };
  put(reducer.reduce<kIn, kOut, kCount>(source, span.first_index + at), span.output, at * kOut,
      valid * kOut);
}

template <int kIn, int kOut>
__global__ void __launch_bounds__(kThreadsPerBlock)
    reduce_floats(const __grid_constant__ FloatReducer reducer,
                  const __grid_constant__ Inputs inputs, const Span span) {
  const int64_t at = span.mine(16 / kIn);
  if (at < span.end) reduce_pack<kIn, kOut, 16 / kIn>(reducer, inputs, span, at);
}

/// For a fused sum of aligned inputs whose addresses are all inline.
template <int kIn, int kOut>
__global__ void __launch_bounds__(kThreadsPerBlock, 4)
    sum_floats(const __grid_constant__ FloatReducer reducer, const __grid_constant__ Inputs inputs,
               const Span span) {
  constexpr int kCount = 16 / kIn;
  const int64_t at = span.mine(kCount);
  const auto source = [&](int k) { return load_plainly<16>(inputs, k, at * kIn); };
  Values<kCount> total;
  if (at + kCount <= span.end && reducer.try_sum<kIn>(source, total)) {
    return put(downcast<kOut>(reducer.to, total, span.first_index + at), span.output, at * kOut,
               kCount * kOut);
  }
  // A quad at a time, so that this rare case does not set the kernel's count of registers.
#pragma unroll 1
  for (int64_t quad = at; quad < lesser(at + kCount, span.end); quad += 4) {
    reduce_pack<kIn, kOut, 4>(reducer, inputs, span, quad);
  }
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
  const ReduceLaunch launch{plan,  addresses, table.inputs(), output, count, execution.first_index,
                            stream};
  if (launch_true_sum(launch, device.hardware_fp8)) return check_launch();
  if (plan.runs_in_float32()) {
    const FloatReducer reducer(plan, device.hardware_fp8);
    with_widths(plan.input, plan.output.format, [&](auto in, auto out) {
      constexpr int kIn = decltype(in)::value;
      constexpr int kOut = decltype(out)::value;
      launch.in_packs(16 / kIn, [&](unsigned blocks, const Span& span) {
        const bool fused = reducer.has_fused_sum && launch.has_plain_addresses(span);
        const auto kernel = fused ? sum_floats<kIn, kOut> : reduce_floats<kIn, kOut>;
        kernel<<<blocks, kThreadsPerBlock, 0, stream>>>(reducer, table.inputs(), span);
      });
    });
  } else if (stays_native(plan)) {
    with_native_type(plan.input, [&](auto zero) {
      launch.in_packs(16 / sizeof zero, [&](unsigned blocks, const Span& span) {
        reduce_natives<decltype(zero)>
            <<<blocks, kThreadsPerBlock, 0, stream>>>(plan, table.inputs(), span);
      });
    });
  } else {
    reduce_elements<<<blocks_for(count, 1), kThreadsPerBlock, 0, stream>>>(
        plan, table.inputs(), Span{output, 0, count, execution.first_index});
  }
  check_launch();
}

}  // namespace narrowcast::cuda
