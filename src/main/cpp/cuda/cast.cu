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

__global__ void __launch_bounds__(kThreadsPerBlock)
    cast_elements(const __grid_constant__ CastPlan plan, const void* input, void* output,
                  int64_t count, int64_t first_index) {
  const int64_t i = thread_index();
  if (i < count) cast_element(plan, input, output, i, first_index);
}

/// For a packed output. A thread takes whole bytes of both sides, and reads all of its elements
/// before it writes any, since the output may be the input.
__global__ void __launch_bounds__(kThreadsPerBlock)
    cast_units(const __grid_constant__ CastPlan plan, const void* input, void* output,
               int64_t count, int64_t first_index) {
  const int64_t first = thread_index() * kLargestPackingUnit;
  if (first >= count) return;
  const int64_t size = lesser<int64_t>(count - first, kLargestPackingUnit);
  const char* const own_input = static_cast<const char*>(input) + plan.input.bytes_for(first);
  Uint128 codes = 0;
#pragma unroll 1
  for (int64_t i = 0; i < size; ++i) cast_element(plan, own_input, &codes, i, first_index + first);
  const Format& format = plan.output.format;
  for (int64_t i = 0; i < format.bytes_for(size); ++i) {
    store(output, format.bytes_for(first) + i, load<uint8_t>(&codes, i));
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
  } else if (plan.output.format.is_packed()) {
    cast_units<<<blocks_for(count, kLargestPackingUnit), kThreadsPerBlock, 0, stream>>>(
        plan, input, output, count, execution.first_index);
  } else {
    cast_elements<<<blocks_for(count, 1), kThreadsPerBlock, 0, stream>>>(plan, input, output, count,
                                                                         execution.first_index);
  }
  check_launch();
}

}  // namespace narrowcast::cuda
