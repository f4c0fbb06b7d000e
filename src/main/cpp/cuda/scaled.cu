#include <vector>

#include "backend/element.h"
#include "cuda/kernels.cuh"
#include "cuda/vectors.cuh"
#include "format/scale.h"

namespace narrowcast::cuda {
namespace {

/// A thread works on four neighbours at a time.
using Quad = Values<4>;

/// As a width: any format and any blocks, an element at a time.
constexpr int kByElement = 0;

/// Divides by a fixed number with a multiply and one correction. A GPU has no integer divider.
class Divisor {
 public:
  explicit Divisor(int64_t value) : value_(value), inverse_(~uint64_t{0} / value) {}

  __device__ int64_t quotient_of(int64_t dividend) const {
    const auto estimate = static_cast<int64_t>(__umul64hi(dividend, inverse_));
    return estimate + (dividend - estimate * value_ >= value_ ? 1 : 0);
  }

 private:
  int64_t value_;
  uint64_t inverse_;
};

/// One side of the operation: a scheme laid over the matrix.
struct Side {
  VectorCodec codec;
  Scaler scaler;
  bool is_scaled;
  Shape matrix;
  Shape block;
  int64_t blocks_across;
  Divisor row_length;
  Divisor block_height;
  Divisor block_width;

  Side(const Scheme& scheme, const Encoding& encoding, Shape shape, bool hardware_fp8)
      : codec(encoding, hardware_fp8),
        scaler(scheme),
        is_scaled(scheme.is_scaled()),
        matrix(shape),
        block(scheme.block_in(shape)),
        blocks_across(scheme.grid_in(shape).columns),
        row_length(shape.columns),
        block_height(block.rows),
        block_width(block.columns) {}

  /// Whether the vector helpers serve, and no quad has two scales.
  bool takes_quads() const {
    const bool whole_quads = matrix.rows == 1 ? blocks_across == 1 || block.columns % 4 == 0
                                              : matrix.columns % 4 == 0 && block.columns % 4 == 0;
    const bool is_int8 = codec.path == Path::kInt8;
    return (has_vector_path(codec.encoding) || is_int8) && (whole_quads || !is_scaled);
  }

  __device__ int64_t scale_index(int64_t position) const {
    if (matrix.rows == 1) return block_width.quotient_of(position);
    const int64_t row = row_length.quotient_of(position);
    return block_height.quotient_of(row) * blocks_across +
           block_width.quotient_of(position - row * matrix.columns);
  }
};

struct Job {
  Side from;
  Side to;
  Inputs codes;
  Inputs scales;
  ScaledData output;
  Operator op;
  int32_t input_count;
  int64_t first_index;
};

__device__ __noinline__ float dequantize_element(const Job& job, int k, int64_t position) {
  const Side& from = job.from;
  const auto code =
      static_cast<float>(load_double(from.codec.encoding.format, job.codes[k], position));
  return from.is_scaled ? code * from.scaler.load_scale(job.scales[k], from.scale_index(position))
                        : code;
}

/// Dequantizes and folds `kQuads` quads, `stride` apart. Values from `end` on read as zero.
template <int kIn, int kQuads>
__device__ __forceinline__ void fold_inputs(const Job& job, int64_t first, int stride, int64_t end,
                                            Quad (&results)[kQuads]) {
  for (int k = 0; k < job.input_count; ++k) {
    Pack<4 * greater(kIn, 1)> codes[kQuads];
    float scales[kQuads];
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int64_t at = first + q * stride;
      if constexpr (kIn != kByElement)
        codes[q] = fetch<4 * kIn>(job.codes[k], at * kIn, (end - at) * kIn);
      // Only 8-bit codes have scales on this path.
      const bool scaled = kIn == 1 && job.from.is_scaled && at < end;
      scales[q] = scaled ? job.from.scaler.load_scale(job.scales[k], job.from.scale_index(at)) : 1;
    }
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int64_t at = first + q * stride;
      Quad term;
      if constexpr (kIn != kByElement) term = upcast<kIn, 4>(job.from.codec, codes[q]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if constexpr (kIn == 1) term.at[i] *= scales[q];
        if constexpr (kIn == kByElement)
          term.at[i] = at + i < end ? dequantize_element(job, k, at + i) : 0;
      }
      if (k == 0) {
        results[q] = term;
      } else {
        fold(results[q], job.op, term);
      }
    }
  }
  if (job.op != Operator::kAvg) return;
#pragma unroll
  for (Quad& result : results) divide(result, static_cast<float>(job.input_count));
}

__device__ __forceinline__ uint32_t amax_of(const Quad& quad) {
  return greater(greater(magnitude_key(quad.at[0]), magnitude_key(quad.at[1])),
                 greater(magnitude_key(quad.at[2]), magnitude_key(quad.at[3])));
}

/// The greatest value among each aligned group of `lanes` threads. The whole warp calls it.
__device__ __forceinline__ uint32_t group_max(uint32_t value, int lanes) {
#if __CUDA_ARCH__ >= 800
  if (lanes == kWarp) return __reduce_max_sync(kWholeWarp, value);
#endif
  for (int step = 1; step < lanes; step *= 2) {
    value = greater(value, __shfl_xor_sync(kWholeWarp, value, step));
  }
  return value;
}

__device__ __noinline__ void write_element(const Job& job, int64_t position, float value) {
  if (job.to.codec.path == Path::kInt8) {
    return store(job.output.codes, position, Scaler::int8_code(value));
  }
  store_double(job.to.codec.encoding, job.output.codes, position, value,
               job.first_index + position);
}

template <int kOut>
__device__ __forceinline__ void write_quad(const Job& job, int64_t at, int64_t end,
                                           const Quad& quad) {
  if constexpr (kOut == kByElement) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (at + i < end) write_element(job, at + i, quad.at[i]);
    }
  } else {
    put(downcast<kOut>(job.to.codec, quad, job.first_index + at), job.output.codes, at * kOut,
        (end - at) * kOut);
  }
}

/// What `stream_quads` does with the folded values.
enum class Pass : uint8_t {
  kWritePlain,
  kQuantizeInWarp,  ///< Blocks lie end to end, and each is a group of a warp's threads.
  kMeasureAll,      ///< Raises the amax that stands in the place of the one scale.
  kQuantizeAll,     ///< Uses that scale.
};

constexpr int kQuadsPerThread = 4;

/// Goes through the matrix in memory order.
template <int kIn, int kOut>
__global__ void __launch_bounds__(kThreadsPerBlock)
    stream_quads(const __grid_constant__ Job job, Pass pass) {
  constexpr int kStride = 4 * kThreadsPerBlock;
  const int64_t first = int64_t{blockIdx.x} * kStride * kQuadsPerThread + 4 * threadIdx.x;
  const int64_t end = job.to.matrix.count();
  Quad quads[kQuadsPerThread];
  fold_inputs<kIn>(job, first, kStride, end, quads);
  // No wider code is ever scaled.
  if constexpr (kOut <= 1) {
    if (pass == Pass::kMeasureAll) {
      uint32_t amax = 0;
#pragma unroll
      for (const Quad& quad : quads) amax = greater(amax, amax_of(quad));
      amax = group_max(amax, kWarp);
      auto* most = static_cast<uint32_t*>(job.output.scales);
      if (threadIdx.x % kWarp == 0 && amax > *most) atomicMax(most, amax);
      return;
    }
  }
#pragma unroll
  for (int q = 0; q < kQuadsPerThread; ++q) {
    const int64_t at = first + q * kStride;
    if (kOut <= 1 && pass == Pass::kQuantizeInWarp) {
      const auto block = static_cast<int>(job.to.block.columns);
      const float scale = job.to.scaler.scale_for(group_max(amax_of(quads[q]), block / 4));
      if ((at & (block - 1)) == 0 && at < end) {
        job.to.scaler.store_scale(job.output.scales, at >> (__ffs(block) - 1), scale);
      }
      divide(quads[q], scale);
    } else if (kOut <= 1 && pass == Pass::kQuantizeAll) {
      divide(quads[q], load<float>(job.output.scales, 0));
    }
    write_quad<kOut>(job, at, end, quads[q]);
  }
}

/// One scaled input to plain values: `stream_quads` with nothing but that in its way.
template <int kOut>
__global__ void __launch_bounds__(kThreadsPerBlock, 4) dequantize(const __grid_constant__ Job job) {
  constexpr int kStride = 4 * kThreadsPerBlock;
  const int64_t first = int64_t{blockIdx.x} * kStride * kQuadsPerThread + 4 * threadIdx.x;
  const Side& from = job.from;
  const int64_t end = from.matrix.count();
  const auto left = static_cast<int>(lesser<int64_t>(end - first, kStride * kQuadsPerThread));
  Pack<4> codes[kQuadsPerThread];
  uint32_t scales[kQuadsPerThread];
#pragma unroll
  for (int q = 0; q < kQuadsPerThread; ++q) {
    const int64_t at = first + q * kStride;
    codes[q] = fetch<4>(job.codes.addresses[0], at, left - q * kStride);
    scales[q] =
        from.scaler.load_stored(job.scales.addresses[0], from.scale_index(lesser(at, end - 1)));
  }
#pragma unroll
  for (int q = 0; q < kQuadsPerThread; ++q) {
    const int64_t at = first + q * kStride;
    const float scale = from.scaler.value_of(scales[q]);
    Quad quad = upcast<1, 4>(from.codec, codes[q]);
#pragma unroll
    for (float& value : quad.at) value *= scale;
    put(downcast<kOut>(job.to.codec, quad, job.first_index + at), job.output.codes, at * kOut,
        (left - q * kStride) * kOut);
  }
}

__global__ void turn_amax_into_scale(const Scaler scaler, void* scale) {
  scaler.store_scale(scale, 0, scaler.scale_for(load<uint32_t>(scale, 0)));
}

/// A block of threads quantizes one block of values at a time, and reads it twice: the second time
/// it comes from the cache.
template <int kIn, int kOut>
__global__ void __launch_bounds__(kThreadsPerBlock)
    quantize_blocks(const __grid_constant__ Job job, int64_t blocks) {
  __shared__ uint32_t shared_amax;
  const Side& to = job.to;
  for (int64_t index = blockIdx.x; index < blocks; index += gridDim.x) {
    const int64_t top = index / to.blocks_across * to.block.rows;
    const int64_t left = index % to.blocks_across * to.block.columns;
    const int64_t width = lesser(to.block.columns, to.matrix.columns - left);
    const int64_t across = divide_up(width, 4);
    const int64_t quads = across * lesser(to.block.rows, to.matrix.rows - top);
    const auto for_each_quad = [&](const auto& body) {
      for (int64_t q = threadIdx.x; q < quads; q += blockDim.x) {
        const int64_t row = q < across ? 0 : q / across;
        const int64_t row_start = (top + row) * to.matrix.columns + left;
        const int64_t at = row_start + 4 * (q - row * across);
        Quad quad[1];
        fold_inputs<kIn>(job, at, 0, row_start + width, quad);
        body(quad[0], at, row_start + width);
      }
    };
    if (threadIdx.x == 0) shared_amax = 0;
    __syncthreads();
    uint32_t amax = 0;
    for_each_quad([&](const Quad& quad, int64_t, int64_t) { amax = greater(amax, amax_of(quad)); });
    amax = group_max(amax, kWarp);
    if (threadIdx.x % kWarp == 0) atomicMax(&shared_amax, amax);
    __syncthreads();
    const float scale = to.scaler.scale_for(shared_amax);
    if (threadIdx.x == 0) to.scaler.store_scale(job.output.scales, index, scale);
    for_each_quad([&](Quad& quad, int64_t at, int64_t end) {
      divide(quad, scale);
      write_quad<kOut>(job, at, end, quad);
    });
    __syncthreads();
  }
}

struct Choice {
  void (*dequantize)(Job) = nullptr;
  void (*stream)(Job, Pass) = stream_quads<kByElement, kByElement>;
  void (*blocks)(Job, int64_t) = quantize_blocks<kByElement, kByElement>;
};

Choice choose_kernels(const Job& job) {
  Choice chosen;
  // Quads start where the output's blocks do, so those matter only to an input with scales.
  const bool writes_vectors = job.to.is_scaled && !job.from.is_scaled
                                  ? job.to.codec.encoding.format.bits == 8
                                  : job.to.takes_quads();
  if (!job.from.takes_quads() || !writes_vectors) return chosen;
  with_widths(job.from.codec.encoding.format, job.to.codec.encoding.format, [&](auto in, auto out) {
    chosen.stream = stream_quads<decltype(in)::value, decltype(out)::value>;
    chosen.blocks = quantize_blocks<decltype(in)::value, 1>;
    if (job.from.is_scaled && !job.to.is_scaled && job.input_count == 1) {
      chosen.dequantize = dequantize<decltype(out)::value>;
    }
  });
  return chosen;
}

void launch(const Job& job, const Scheme& scheme, cudaStream_t stream) {
  const Choice kernels = choose_kernels(job);
  const Side& to = job.to;
  const unsigned tiles = blocks_for(to.matrix.count(), 4 * kQuadsPerThread);
  const auto run = [&](Pass pass) {
    kernels.stream<<<tiles, kThreadsPerBlock, 0, stream>>>(job, pass);
  };
  const int64_t size = to.block.count();
  const int64_t blocks = scheme.grid_in(to.matrix).count();
  if (kernels.dequantize != nullptr) {
    kernels.dequantize<<<tiles, kThreadsPerBlock, 0, stream>>>(job);
  } else if (!to.is_scaled) {
    run(Pass::kWritePlain);
  } else if (to.matrix.rows == 1 && size >= 4 && size <= 4 * kWarp && (size & (size - 1)) == 0) {
    run(Pass::kQuantizeInWarp);
  } else if (blocks == 1 && scheme.rule == ScaleRule::kFloat32) {
    check(cudaMemsetAsync(job.output.scales, 0, sizeof(float), stream), "clearing a scale");
    run(Pass::kMeasureAll);
    turn_amax_into_scale<<<1, 1, 0, stream>>>(to.scaler, job.output.scales);
    run(Pass::kQuantizeAll);
  } else {
    const auto threads =
        static_cast<int>(lesser<int64_t>(divide_up(size, 8 * kWarp) * kWarp, kThreadsPerBlock));
    kernels.blocks<<<lesser<int64_t>(blocks, 1 << 30), threads, 0, stream>>>(job, blocks);
  }
  check_launch();
}

}  // namespace

void reduce_scaled(const DeviceInfo& device, const ScaledPlan& given, const ScaledData* inputs,
                   ScaledData output, Shape shape, const Execution& execution) {
  const ScaledPlan plan = flatten_if_possible(given, shape);
  std::vector<const void*> codes;
  std::vector<const void*> scales;
  for (int k = 0; k < plan.input_count; ++k) {
    codes.push_back(inputs[k].codes);
    scales.push_back(inputs[k].scales);
  }
  const cudaStream_t stream = stream_of(execution);
  const InputTable code_table(codes.data(), plan.input_count, stream);
  const InputTable scale_table(scales.data(), plan.input_count, stream);
  launch({Side(plan.input, Encoding::nearest(plan.input.code), shape, device.hardware_fp8),
          Side(plan.output, plan.encoding, shape, device.hardware_fp8), code_table.inputs(),
          scale_table.inputs(), output, plan.op, plan.input_count, execution.first_index},
         plan.output, stream);
}

}  // namespace narrowcast::cuda
