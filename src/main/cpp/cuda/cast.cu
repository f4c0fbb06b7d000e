#include "backend/element.h"
#include "cuda/downcast.cuh"
#include "cuda/kernels.cuh"
#include "cuda/upcast.cuh"

namespace narrowcast::cuda {
namespace {

/// Packs for each thread: enough loads in flight to hide the memory's latency.
constexpr int kPacks = 4;

/// The wider side moves 16 bytes at a time, so that a warp's accesses are contiguous on both.
constexpr int elements_in_pack(int in, int out) { return 16 / greater(in, out); }

template <int kIn, int kOut>
__global__ void __launch_bounds__(kThreadsPerBlock)
    cast_vectors(const __grid_constant__ VectorCodec from, const __grid_constant__ VectorCodec to,
                 const void* input, void* output, int64_t begin, int64_t end, int64_t first_index) {
  constexpr int kCount = elements_in_pack(kIn, kOut);
  constexpr int kStride = kThreadsPerBlock * kCount;
  const int64_t first = begin + int64_t{blockIdx.x} * kStride * kPacks + threadIdx.x * kCount;
  const auto left = static_cast<int>(lesser<int64_t>(end - first, kStride * kPacks));
  Pack<kIn * kCount> codes[kPacks];
#pragma unroll
  for (int p = 0; p < kPacks; ++p) {
    codes[p] = fetch<kIn * kCount>(input, (first + p * kStride) * kIn, (left - p * kStride) * kIn);
  }
#pragma unroll
  for (int p = 0; p < kPacks; ++p) {
    const int64_t at = first + p * kStride;
    put(downcast<kOut>(to, upcast<kIn, kCount>(from, codes[p]), first_index + at), output,
        at * kOut, (left - p * kStride) * kOut);
  }
}

/// A thread takes `per_thread` neighbours: two where they share a byte.
__global__ void __launch_bounds__(kThreadsPerBlock)
    cast_elements(const __grid_constant__ CastPlan plan, const void* input, void* output,
                  int64_t count, int per_thread, int64_t first_index) {
  const int64_t first = thread_index() * per_thread;
  for (int64_t i = first; i < lesser(first + per_thread, count); ++i) {
    cast_element(plan, input, output, i, first_index);
  }
}

}  // namespace

void cast(const DeviceInfo& device, const CastPlan& plan, const void* input, void* output,
          int64_t count, const Execution& execution) {
  const cudaStream_t stream = stream_of(execution);
  const int parts = plan.output_parts;
  if (plan.is_copy) {
    return queue_copy(input, output, plan.input.bytes_for(count * parts), stream);
  }
  if (plan.input_parts == parts && has_vector_path(plan.input) && has_vector_path(plan.output)) {
    const VectorCodec from(plan.input, device.hardware_fp8);
    const VectorCodec to(plan.output, device.hardware_fp8);
    with_widths(plan.input, plan.output.format, [&](auto in, auto out) {
      constexpr int kIn = decltype(in)::value;
      constexpr int kOut = decltype(out)::value;
      constexpr int kCount = elements_in_pack(kIn, kOut);
      launch_aligned(input, kIn, kCount, count * parts, [&](int64_t begin, int64_t end) {
        cast_vectors<kIn, kOut>
            <<<blocks_for(end - begin, kCount * kPacks), kThreadsPerBlock, 0, stream>>>(
                from, to, input, output, begin, end, execution.first_index * parts);
      });
    });
  } else {
    const int per_thread = plan.output.format.bits < 8 ? 2 : 1;
    cast_elements<<<blocks_for(count, per_thread), kThreadsPerBlock, 0, stream>>>(
        plan, input, output, count, per_thread, execution.first_index);
  }
  check_launch();
}

}  // namespace narrowcast::cuda
