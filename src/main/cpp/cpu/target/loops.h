#pragma once

#include <cstdint>
#include <type_traits>

#include "cpu/kernels.h"
#include "format/narrow_codec.h"
#include "format/native.h"
#include "format/scale.h"

/// The plain loops of `Kernels`, written so that the compiler vectorizes them for each target.
namespace narrowcast::cpu::NARROWCAST_TARGET {

/// Calls `body` with the bits of a packed format as a constant.
template <class Body>
void with_packed_width(const Format& format, const Body& body) {
  if (format.bits == 4) return body(std::integral_constant<int, 4>());
  body(std::integral_constant<int, 6>());
}

/// Gives each packed code a byte. Within a unit every shift is a constant, so this vectorizes.
template <int kBits>
void unpack(const void* __restrict packed, uint8_t* __restrict codes, int64_t count) {
  constexpr Packing kPacking{kBits};
  constexpr int kUnit = kPacking.unit();
  const int64_t units = count / kUnit;
  for (int64_t unit = 0; unit < units; ++unit) {
    const char* bytes = static_cast<const char*>(packed) + unit * kPacking.bytes_for(kUnit);
    for (int i = 0; i < kUnit; ++i) codes[unit * kUnit + i] = kPacking.load_code(bytes, i);
  }
  for (int64_t i = units * kUnit; i < count; ++i) codes[i] = kPacking.load_code(packed, i);
}

/// The inverse of `unpack`, from a word for each code.
template <int kBits>
void pack(const uint32_t* __restrict codes, void* __restrict packed, int64_t count) {
  constexpr Packing kPacking{kBits};
  constexpr int kUnit = kPacking.unit();
  constexpr int64_t kBytes = kPacking.bytes_for(kUnit);
  const int64_t units = count / kUnit;
  for (int64_t unit = 0; unit < units; ++unit) {
    uint32_t word = 0;
    for (int i = 0; i < kUnit; ++i) word |= codes[unit * kUnit + i] << i * kBits;
    for (int i = 0; i < kBytes; ++i) {
      store(packed, unit * kBytes + i, static_cast<uint8_t>(word >> 8 * i));
    }
  }
  for (int64_t i = units * kUnit; i < count; ++i) kPacking.store_code(packed, i, codes[i]);
}

template <class Code>
void decode_as(const NarrowCodec codec, const void* codes, float* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = codec.decode(load<Code>(codes, i));
}

[[gnu::noinline]] inline void decode(const Format& format, const void* codes, float* values,
                                     int64_t count) {
  const NarrowCodec codec(format);
  if (format.bits == 16) return decode_as<uint16_t>(codec, codes, values, count);
  if (format.bits == 8) return decode_as<uint8_t>(codec, codes, values, count);
  for (int64_t at = 0; at < count; at += kBlock) {
    const int64_t size = lesser(kBlock, count - at);
    const char* packed = static_cast<const char*>(codes) + format.bytes_for(at);
    uint8_t bytes[kBlock];
    with_packed_width(format, [&](auto width) { unpack<width.value>(packed, bytes, size); });
    decode_as<uint8_t>(codec, bytes, values + at, size);
  }
}

/// Fills `codes`, which hold each element's noise on entry.
inline void encode_words(const NarrowCodec codec, const void* values, uint32_t* codes, int count) {
  for (int i = 0; i < count; ++i) codes[i] = codec.encode(load<float>(values, i), codes[i]);
}

inline void fill_noise(const Encoding& encoding, int64_t first_index, uint32_t* noise, int count) {
  if (encoding.rounding != Rounding::kStochastic) {
    memset(noise, 0, count * sizeof *noise);
    return;
  }
  const auto low = static_cast<uint32_t>(first_index);
  const auto before_wrap = static_cast<int>(lesser<int64_t>(count, (int64_t{1} << 32) - low));
  const Noise source(encoding.seed, first_index);
  for (int i = 0; i < before_wrap; ++i) noise[i] = source.at(low + i);
  for (int i = before_wrap; i < count; ++i) noise[i] = Noise::of(encoding, first_index + i);
}

[[gnu::noinline]] inline void encode(const Encoding& encoding, const void* values, void* codes,
                                     int64_t count, int64_t first_index) {
  const int bits = encoding.format.bits;
  for (int64_t at = 0; at < count; at += kBlock) {
    const auto size = static_cast<int>(lesser(kBlock, count - at));
    uint32_t words[kBlock];
    fill_noise(encoding, first_index + at, words, size);
    encode_words(NarrowCodec(encoding), static_cast<const char*>(values) + 4 * at, words, size);
    if (bits == 16) {
      for (int i = 0; i < size; ++i) store(codes, at + i, static_cast<uint16_t>(words[i]));
    } else if (bits == 8) {
      for (int i = 0; i < size; ++i) store(codes, at + i, static_cast<uint8_t>(words[i]));
    } else {
      char* packed = static_cast<char*>(codes) + encoding.format.bytes_for(at);
      with_packed_width(encoding.format,
                        [&](auto width) { pack<width.value>(words, packed, size); });
    }
  }
}

[[gnu::noinline]] inline void round_by_lane(const Encoding& encoding, float* values,
                                            int64_t count) {
  const NarrowCodec codec(encoding);
  for (int64_t i = 0; i < count; ++i) values[i] = codec.round_to_nearest(values[i]);
}

/// `Kernels::sum` through buffers: for rare values, directed roundings and CPUs with no vectors.
[[gnu::noinline]] inline void sum_by_lane(const SumJob& job, int64_t begin, int64_t end) {
  for (int64_t at = begin; at < end; at += kBlock) {
    const int64_t size = lesser(kBlock, end - at);
    const auto read = [&](int k, float* values) {
      const char* codes = static_cast<const char*>(job.inputs[k]) + job.input.bytes_for(at);
      if (job.input.bits < 32) return decode(job.input, codes, values, size);
      memcpy(values, codes, size * sizeof(float));
    };
    alignas(64) float sums[kBlock];
    alignas(64) float terms[kBlock];
    read(0, sums);
    for (int k = 1; k < job.input_count; ++k) {
      read(k, terms);
      for (int64_t i = 0; i < size; ++i) sums[i] += terms[i];
      if (job.step != nullptr) round_by_lane(Encoding::nearest(*job.step), sums, size);
    }
    for (int64_t i = 0; i < size && job.divisor != 1; ++i) {
      sums[i] /= static_cast<float>(job.divisor);
    }
    char* output = static_cast<char*>(job.output) + job.encoding.format.bytes_for(at);
    if (job.encoding.format.bits < 32) {
      encode(job.encoding, sums, output, size, job.first_index + at);
    } else {
      for (int64_t i = 0; i < size; ++i) store(output, i, canonical(sums[i]));
    }
  }
}

inline void to_double(const Format& format, const void* input, double* output, int64_t count) {
  if (format.kind == Kind::kBool) {
    for (int64_t i = 0; i < count; ++i) output[i] = load<uint8_t>(input, i) != 0 ? 1 : 0;
    return;
  }
  with_native_type(format, [=](auto zero) {
    for (int64_t i = 0; i < count; ++i) {
      output[i] = static_cast<double>(load<decltype(zero)>(input, i));
    }
  });
}

inline void from_double(const Format& format, const void* input, void* output, int64_t count) {
  if (format.kind == Kind::kBool) {
    for (int64_t i = 0; i < count; ++i) store<uint8_t>(output, i, load<double>(input, i) != 0);
    return;
  }
  with_native_type(format, [=](auto zero) {
    for (int64_t i = 0; i < count; ++i) {
      store(output, i, cast_double<decltype(zero)>(load<double>(input, i)));
    }
  });
}

inline void to_odd_float(const void* doubles, float* output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) output[i] = round_to_odd_float(load<double>(doubles, i));
}

template <Operator kOp, class T>
void combine_as(const void* a, const void* b, void* output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    store(output, i, narrowcast::combine<kOp>(load<T>(a, i), load<T>(b, i)));
  }
}

inline void combine(const Format& format, Operator op, const void* a, const void* b, void* output,
                    int64_t count) {
  with_native_type(format, [=](auto zero) {
    with_operator<decltype(zero)>(op, [=](auto constant) {
      combine_as<constant.value, OperandOf<constant.value, decltype(zero)>>(a, b, output, count);
    });
  });
}

inline void raise_amax(const void* values, int64_t count, int64_t block, uint32_t* amax) {
  for (int64_t begin = 0; begin < count; begin += block, ++amax) {
    const int64_t end = lesser(begin + block, count);
    uint32_t most = *amax;
    for (int64_t i = begin; i < end; ++i)
      most = greater(most, magnitude_key(load<float>(values, i)));
    *amax = most;
  }
}

inline void divide_blocks(const void* values, int64_t count, int64_t block, const float* scales,
                          float* output) {
  for (int64_t begin = 0; begin < count; begin += block) {
    const int64_t end = lesser(begin + block, count);
    const float scale = *scales++;
    for (int64_t i = begin; i < end; ++i) output[i] = load<float>(values, i) / scale;
  }
}

inline void multiply_blocks(float* values, int64_t count, int64_t block, const float* scales) {
  for (int64_t begin = 0; begin < count; begin += block) {
    const int64_t end = lesser(begin + block, count);
    const float scale = *scales++;
    for (int64_t i = begin; i < end; ++i) values[i] *= scale;
  }
}

inline void decode_int8(const void* codes, float* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = load<int8_t>(codes, i);
}

inline void encode_int8(const float* values, void* codes, int64_t count) {
  for (int64_t i = 0; i < count; ++i) store(codes, i, Scaler::int8_code(values[i]));
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
