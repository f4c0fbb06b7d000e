#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstdint>
#include <limits>
#include <type_traits>

#include "cuda/pack.cuh"
#include "format/narrow_codec.h"
#include "format/operator.h"
#include "format/scale.h"

/// The upcast, accumulate and downcast helpers that the GPU's float kernels are built from.
///
/// Kernels are templates over element widths only. The format is data, in a `VectorCodec`, and the
/// branches on it are the same for a whole launch. One test per pack finds the rare values (a NaN,
/// an overflow that does not saturate, a directed rounding) and hands them to `NarrowCodec`.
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

/// Which instructions convert a format. `kSoftware` serves any 8-bit float.
enum class Path : uint8_t { kSoftware, kE4m3, kE5m2, kInt8, kFloat16, kBfloat16, kFloat32 };

/// One side of a kernel: a format with a vector path, or a scaled tensor's int8 codes. Build it on
/// the host, and take it as a `__grid_constant__` parameter.
struct VectorCodec {
  Encoding encoding;
  NarrowCodec narrow;
  Path path = Path::kSoftware;
  bool has_rare_codes = false;
  /// What a code that was widened through float16 must be multiplied by.
  float unit = 1;
  /// Magnitudes above this, and NaNs, are rare.
  float ordinary_limit = std::numeric_limits<float>::infinity();

  VectorCodec(const Encoding& given, bool hardware_fp8)
      : encoding(given),
        narrow(given.format.is_narrow_float() ? given
                                              : Encoding::nearest(kFormats[NCAST_FLOAT16])) {
    const Format& format = given.format;
    const bool nearest_even = given.rounding == Rounding::kNearestEven;
    if (format.id == NCAST_INT8) path = Path::kInt8;
    if (format.id == NCAST_FLOAT16) path = Path::kFloat16;
    if (format.id == NCAST_BFLOAT16) path = Path::kBfloat16;
    if (format.id == NCAST_FLOAT32) path = Path::kFloat32;
    if (hardware_fp8 && nearest_even && format.id == NCAST_FLOAT8_E4M3FN) path = Path::kE4m3;
    if (hardware_fp8 && nearest_even && format.id == NCAST_FLOAT8_E5M2) path = Path::kE5m2;
    if (format.is_float8() && path == Path::kSoftware) {
      unit = float_of(power_of_two_bits(15 - format.bias));
      has_rare_codes = narrow.largest_via_float16 != 0x7F || !format.has_minus_zero();
    }
    // The 8-bit conversions saturate, and the 16-bit ones overflow to infinity.
    if (format.bits == 8 ? !narrow.saturates() : narrow.saturates()) {
      ordinary_limit = float_of(narrow.largest_bits);
    }
    if (format.bits == 8 ? !given.rounds_to_nearest() : !nearest_even) ordinary_limit = -1;
  }

  /// A codec for reading.
  VectorCodec(const Format& format, bool hardware_fp8)
      : VectorCodec(Encoding::nearest(format), hardware_fp8) {}
};

namespace vector_detail {

constexpr uint32_t kEachByte = 0x01010101;

/// Unlike `__byte_perm`, this can spread a byte's sign.
__device__ __forceinline__ uint32_t permute(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
  return result;
}

/// Byte `kByte` of each of four words.
template <uint32_t kByte>
__device__ __forceinline__ uint32_t gather(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  constexpr uint32_t kPair = kByte | (kByte + 4) << 4;
  return __byte_perm(__byte_perm(a, b, kPair), __byte_perm(c, d, kPair), 0x5410);
}

__device__ __forceinline__ void widen_halves(uint32_t pair, float* values) {
  values[0] = __half2float(__ushort_as_half(static_cast<uint16_t>(pair)));
  values[1] = __half2float(__ushort_as_half(static_cast<uint16_t>(pair >> 16)));
}

__device__ __forceinline__ void widen_in_hardware(uint32_t codes, __nv_fp8_interpretation_t format,
                                                  float* values) {
#if __CUDA_ARCH__ >= 890
  widen_halves(bit_cast<uint32_t>(__nv_cvt_fp8x2_to_halfraw2(codes & 0xFFFF, format)), values);
  widen_halves(bit_cast<uint32_t>(__nv_cvt_fp8x2_to_halfraw2(codes >> 16, format)), values + 2);
#endif
}

__device__ __forceinline__ uint32_t narrow_in_hardware(const float* values,
                                                       __nv_fp8_interpretation_t format) {
#if __CUDA_ARCH__ >= 890
  return __nv_cvt_float2_to_fp8x2({values[0], values[1]}, __NV_SATFINITE, format) |
         uint32_t{__nv_cvt_float2_to_fp8x2({values[2], values[3]}, __NV_SATFINITE, format)} << 16;
#else
  return 0;
#endif
}

__device__ __noinline__ inline float4 widen_rare(const VectorCodec& codec, uint32_t codes) {
  const auto value = [&](int i) { return codec.narrow.decode(codes >> 8 * i & 0xFF); };
  return {value(0), value(1), value(2), value(3)};
}

/// Four codes, in 16 bits each.
__device__ __noinline__ inline uint2 narrow_rare(const VectorCodec& codec, float4 values,
                                                 int64_t index) {
  const auto code = [&](float value, int i) {
    return codec.narrow.encode(value, Noise::of(codec.encoding, index + i));
  };
  return {code(values.x, 0) | code(values.y, 1) << 16, code(values.z, 2) | code(values.w, 3) << 16};
}

/// Moves each code's fields into float16's, where subnormals line up too. Wrong for rare codes.
__device__ __forceinline__ void widen_by_shift(const NarrowCodec& narrow, uint32_t codes,
                                               float* values) {
  const uint32_t step = 1U << (narrow.shift - 13);
  const uint32_t fields = (0x8000 | 0x7F * step) * 0x00010001;
  widen_halves(permute(codes, 0, 0x9180) * step & fields, values);
  widen_halves(permute(codes, 0, 0xB3A2) * step & fields, values + 2);
}

/// Rounds as `NarrowCodec::round_to_nearest` does, and leaves the magnitude's code in the low byte.
template <bool kNearestEven>
__device__ __forceinline__ uint32_t magnitude_code(const NarrowCodec& narrow, float value) {
  uint32_t bits = bits_of(fminf(fabsf(value), float_of(narrow.largest_bits)));
  if constexpr (!kNearestEven) bits = narrow.nudge(bits);
  const uint32_t binade = greater(bits & kInfinityBits, narrow.smallest_normal_bits);
  const float anchor = float_of(binade + (static_cast<uint32_t>(narrow.shift) << kFractionBits));
  return bits_of(float_of(bits) + anchor) + (binade >> narrow.shift) -
         (narrow.smallest_normal_bits >> narrow.shift);
}

template <bool kNearestEven>
__device__ __forceinline__ uint32_t narrow_in_software(const NarrowCodec& narrow,
                                                       const float* values) {
  const auto code = [&](int i) { return magnitude_code<kNearestEven>(narrow, values[i]); };
  const uint32_t magnitudes = gather<0>(code(0), code(1), code(2), code(3));
  const uint32_t signs =
      gather<3>(bits_of(values[0]), bits_of(values[1]), bits_of(values[2]), bits_of(values[3]));
  const uint32_t may_be_negative = magnitudes + (narrow.zero_sign == 0 ? 0x7F : 0x80) * kEachByte;
  return magnitudes | (signs & may_be_negative & 0x80 * kEachByte);
}

__device__ __forceinline__ uint32_t narrow_int8(const float* values) {
  const auto code = [&](int i) { return static_cast<uint32_t>(Scaler::int8_code(values[i])); };
  return gather<0>(code(0), code(1), code(2), code(3));
}

/// The values over `codec.unit`, but for those that `holds_rare_codes` finds.
template <int kWidth, int kCount, Path kPath>
__device__ __forceinline__ Values<kCount> widen(const VectorCodec& codec,
                                                const Pack<kWidth * kCount>& codes) {
  Values<kCount> values;
#pragma unroll
  for (int w = 0; w < kWidth * kCount / 4; ++w) {
    const uint32_t word = codes.words[w];
    float* to = &values.at[4 / kWidth * w];
    if constexpr (kPath == Path::kFloat32) to[0] = float_of(word);
    if constexpr (kPath == Path::kFloat16) widen_halves(word, to);
    if constexpr (kPath == Path::kE4m3) widen_in_hardware(word, __NV_E4M3, to);
    if constexpr (kPath == Path::kE5m2) widen_in_hardware(word, __NV_E5M2, to);
    if constexpr (kPath == Path::kSoftware) widen_by_shift(codec.narrow, word, to);
    if constexpr (kPath == Path::kBfloat16) {
      to[0] = float_of(word << 16);
      to[1] = float_of(word & 0xFFFF0000);
    }
    if constexpr (kPath == Path::kInt8) {
#pragma unroll
      for (int i = 0; i < 4; ++i) to[i] = static_cast<int8_t>(word >> 8 * i);
    }
  }
  return values;
}

template <int kWidth, int kCount>
__device__ __forceinline__ Pack<kWidth * kCount> narrow_by_lane(const VectorCodec& codec,
                                                                const Values<kCount>& values,
                                                                int64_t index) {
  Pack<kWidth * kCount> codes;
#pragma unroll
  for (int q = 0; q < kCount / 4; ++q) {
    const float* quad = &values.at[4 * q];
    const uint2 wide = narrow_rare(codec, {quad[0], quad[1], quad[2], quad[3]}, index + 4 * q);
    if constexpr (kWidth == 1) {
      codes.words[q] = __byte_perm(wide.x, wide.y, 0x6420);
    } else {
      codes.words[2 * q] = wide.x;
      codes.words[2 * q + 1] = wide.y;
    }
  }
  return codes;
}

}  // namespace vector_detail

/// Calls `body(constant)` with the codec's path as a constant, so that a loop in it has no branch.
template <int kWidth, class Body>
__device__ __forceinline__ auto with_path(const VectorCodec& codec, const Body& body) {
  if constexpr (kWidth == 4) {
    return body(std::integral_constant<Path, Path::kFloat32>{});
  } else if constexpr (kWidth == 2) {
    if (codec.path == Path::kFloat16) return body(std::integral_constant<Path, Path::kFloat16>{});
    return body(std::integral_constant<Path, Path::kBfloat16>{});
  } else {
    if (codec.path == Path::kSoftware) return body(std::integral_constant<Path, Path::kSoftware>{});
    if (codec.path == Path::kE4m3) return body(std::integral_constant<Path, Path::kE4m3>{});
    if (codec.path == Path::kE5m2) return body(std::integral_constant<Path, Path::kE5m2>{});
    return body(std::integral_constant<Path, Path::kInt8>{});
  }
}

/// Whether a pack holds codes that the software path cannot widen by shifting: mostly NaNs.
template <int kBytes>
__device__ __forceinline__ bool holds_rare_codes(const VectorCodec& codec,
                                                 const Pack<kBytes>& codes) {
  using vector_detail::kEachByte;
  // Each addition carries into a byte's top bit: past the largest code, or from anything but zero.
  const uint32_t past_largest = (0x7F - codec.narrow.largest_via_float16) * kEachByte;
  const uint32_t past_zero = (codec.narrow.zero_sign == 0 ? 0x7F : 0x80) * kEachByte;
  uint32_t rare = 0;
#pragma unroll
  for (const uint32_t word : codes.words) {
    const uint32_t magnitudes = word & 0x7F * kEachByte;
    rare |= (magnitudes + past_largest) | (word & ~(magnitudes + past_zero));
  }
  return (rare & 0x80 * kEachByte) != 0;
}

/// The values of `kCount` codes of `kWidth` bytes each. A NaN may be any NaN.
template <int kWidth, int kCount>
__device__ __forceinline__ Values<kCount> upcast(const VectorCodec& codec,
                                                 const Pack<kWidth * kCount>& codes) {
  Values<kCount> values;
  if constexpr (kWidth == 1) {
    if (codec.has_rare_codes && __builtin_expect(holds_rare_codes(codec, codes), false)) {
#pragma unroll
      for (int w = 0; w < kCount / 4; ++w) {
        const float4 quad = vector_detail::widen_rare(codec, codes.words[w]);
        memcpy(&values.at[4 * w], &quad, sizeof quad);
      }
      return values;
    }
  }
  with_path<kWidth>(codec, [&](auto path) {
    values = vector_detail::widen<kWidth, kCount, path.value>(codec, codes);
    if constexpr (path.value == Path::kSoftware) {
#pragma unroll
      for (float& value : values.at) value *= codec.unit;
    }
  });
  return values;
}

/// Adds the codes' values to `sum`, in float32. The caller looks for rare codes.
template <int kWidth, Path kPath, int kCount>
__device__ __forceinline__ void accumulate(Values<kCount>& sum, const VectorCodec& codec,
                                           const Pack<kWidth * kCount>& codes) {
  const Values<kCount> term = vector_detail::widen<kWidth, kCount, kPath>(codec, codes);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    // The product is exact, so fusing it changes no bit.
    sum.at[i] =
        kPath == Path::kSoftware ? fmaf(term.at[i], codec.unit, sum.at[i]) : sum.at[i] + term.at[i];
  }
}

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

/// The codes of `values`; `index` is the first one's, for stochastic rounding.
template <int kWidth, int kCount>
__device__ __forceinline__ Pack<kWidth * kCount> downcast(const VectorCodec& codec,
                                                          const Values<kCount>& values,
                                                          int64_t index) {
  using namespace vector_detail;
  Pack<kWidth * kCount> codes;
  const auto each_word = [&](auto convert) {
#pragma unroll
    for (int w = 0; w < kWidth * kCount / 4; ++w)
      codes.words[w] = convert(&values.at[4 / kWidth * w]);
    return codes;
  };
  if constexpr (kWidth == 4) {
    return each_word([](const float* from) { return bits_of(canonical(from[0])); });
  } else {
    if constexpr (kWidth == 1) {
      if (codec.path == Path::kInt8)
        return each_word([](const float* from) { return narrow_int8(from); });
    }
    bool ordinary = true;
#pragma unroll
    for (const float value : values.at) ordinary &= fabsf(value) <= codec.ordinary_limit;
    if (__builtin_expect(!ordinary, false)) return narrow_by_lane<kWidth>(codec, values, index);
    if constexpr (kWidth == 2) {
      if (codec.path == Path::kBfloat16) {
        return each_word([](const float* from) {
          return bit_cast<uint32_t>(__nv_bfloat162_raw(__floats2bfloat162_rn(from[0], from[1])));
        });
      }
      return each_word([](const float* from) {
        return bit_cast<uint32_t>(__half2_raw(__floats2half2_rn(from[0], from[1])));
      });
    } else if (codec.path == Path::kE4m3) {
      return each_word([](const float* from) { return narrow_in_hardware(from, __NV_E4M3); });
    } else if (codec.path == Path::kE5m2) {
      return each_word([](const float* from) { return narrow_in_hardware(from, __NV_E5M2); });
    } else if (codec.narrow.rounding == Rounding::kNearestEven) {
      return each_word(
          [&](const float* from) { return narrow_in_software<true>(codec.narrow, from); });
    } else {
      return each_word(
          [&](const float* from) { return narrow_in_software<false>(codec.narrow, from); });
    }
  }
}

template <int kWidth>
using Width = std::integral_constant<int, kWidth>;

/// Calls `body(Width<in>{}, Width<out>{})` with the bytes in an element of each of two formats.
template <class Body>
void with_widths(const Format& input, const Format& output, const Body& body) {
  const auto with_width = [](const Format& format, const auto& inner) {
    if (format.bits == 8) return inner(Width<1>{});
    if (format.bits == 16) return inner(Width<2>{});
    inner(Width<4>{});
  };
  with_width(input, [&](auto in) { with_width(output, [&](auto out) { body(in, out); }); });
}

}  // namespace narrowcast::cuda
