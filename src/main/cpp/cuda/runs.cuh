#pragma once

#include <cstdint>

#include "backend/element.h"
#include "cuda/downcast.cuh"
#include "cuda/support.cuh"
#include "cuda/upcast.cuh"

/// Reads and writes a thread's run of neighbouring elements, in a format known only at run time.
///
/// `valid` says how many of the run's elements exist; it may be any number. The rest read as zero.
namespace narrowcast::cuda {

constexpr int kRun = 8;

template <class T>
struct Run {
  T at[kRun];
};

template <int kWidth>
__device__ __forceinline__ Pack<kWidth * kRun> fetch_run(const void* data, int64_t at,
                                                         int64_t valid) {
  return fetch<kWidth * kRun>(data, at * kWidth, valid * kWidth);
}

template <class To, class From>
__device__ __forceinline__ Run<To> run_of(const From (&values)[kRun]) {
  Run<To> run;
#pragma unroll
  for (int i = 0; i < kRun; ++i) run.at[i] = static_cast<To>(values[i]);
  return run;
}

/// Calls `body(Width<bytes>{})` for 8, 16 or 32 bits.
template <class Body>
__device__ __forceinline__ auto with_short_width(int bits, const Body& body) {
  if (bits == 8) return body(Width<1>{});
  if (bits == 16) return body(Width<2>{});
  return body(Width<4>{});
}

/// Code `i` of a pack, zero-extended.
template <int kWidth, int kBytes>
__device__ __forceinline__ auto code_in(const Pack<kBytes>& pack, int i) {
  if constexpr (kWidth == 8) {
    return uint64_t{pack.words[2 * i + 1]} << 32 | pack.words[2 * i];
  } else {
    return pack.words[i * kWidth / 4] >> (i * kWidth % 4 * 8) & ~0U >> (32 - 8 * kWidth);
  }
}

__device__ __forceinline__ Run<uint64_t> read_codes(int bits, const void* data, int64_t at,
                                                    int64_t valid) {
  const auto read = [&](auto width) {
    constexpr int kWidth = decltype(width)::value;
    const auto pack = fetch_run<kWidth>(data, at, valid);
    Run<uint64_t> codes;
#pragma unroll
    for (int i = 0; i < kRun; ++i) codes.at[i] = code_in<kWidth>(pack, i);
    return codes;
  };
  return bits == 64 ? read(Width<8>{}) : with_short_width(bits, read);
}

/// An input of any real format of 8 to 64 bits. Take it in a `__grid_constant__` parameter.
struct Source {
  VectorCodec codec;
  const void* data;

  Source(const DeviceInfo& device, const Format& format, const void* input)
      : codec(format, device.hardware_fp8), data(input) {}

  /// `T` is double, or a 64-bit integer for bool and the integers.
  template <class T>
  __device__ __forceinline__ Run<T> read(int64_t at, int64_t valid) const {
    const Format& format = codec.encoding.format;
    if (std::is_floating_point_v<T> && has_vector_path(format)) {
      const Values<kRun> values = with_short_width(format.bits, [&](auto width) {
        constexpr int kWidth = decltype(width)::value;
        return upcast<kWidth, kRun>(codec, fetch_run<kWidth>(data, at, valid));
      });
      return run_of<T>(values.at);
    }
    Run<uint64_t> codes = read_codes(format.bits, data, at, valid);
    if (std::is_floating_point_v<T> && format.is_float()) return bit_cast<Run<T>>(codes);
    if (format.kind == Kind::kSigned) {
      const uint64_t sign = uint64_t{1} << (format.bits - 1);
#pragma unroll
      for (uint64_t& code : codes.at) code = (code ^ sign) - sign;
      return run_of<T>(run_of<int64_t>(codes.at).at);
    }
#pragma unroll
    for (uint64_t& code : codes.at) code = format.kind == Kind::kBool ? code != 0 : code;
    return run_of<T>(codes.at);
  }
};

/// An output of any such format. Take it in a `__grid_constant__` parameter.
struct Sink {
  VectorCodec codec;
  void* data;
  int64_t first_index;

  Sink(const DeviceInfo& device, const Encoding& encoding, void* output, int64_t index)
      : codec(encoding, device.hardware_fp8), data(output), first_index(index) {}

  /// For an encoding that `has_vector_path`.
  __device__ __forceinline__ void write(const Run<float>& run, int64_t at, int64_t valid) const {
    with_short_width(codec.encoding.format.bits, [&](auto width) {
      constexpr int kWidth = decltype(width)::value;
      put(downcast<kWidth>(codec, bit_cast<Values<kRun>>(run), first_index + at), data, at * kWidth,
          valid * kWidth);
    });
  }

  __device__ __forceinline__ void write(Run<double> run, int64_t at, int64_t valid) const {
    const Encoding& encoding = codec.encoding;
    if (encoding.format.id == NCAST_FLOAT64 && encoding.is_ieee_default()) {
#pragma unroll
      for (double& value : run.at) value = canonical(value);
      return put(bit_cast<Pack<8 * kRun>>(run), data, at * 8, valid * 8);
    }
    if (!has_vector_path(encoding) || encoding.rounding == Rounding::kStochastic) {
      return write_each(run, at, valid);
    }
    Run<float> floats = run_of<float>(run.at);
    if (encoding.format.is_narrow_float()) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) floats.at[i] = round_to_odd_float(run.at[i]);
    }
    write(floats, at, valid);
  }

  template <class Integer>
  __device__ __forceinline__ void write(const Run<Integer>& run, int64_t at, int64_t valid) const {
    if (codec.encoding.format.id != (std::is_signed_v<Integer> ? NCAST_INT64 : NCAST_UINT64)) {
      return write_each(run, at, valid);
    }
    put(bit_cast<Pack<8 * kRun>>(run), data, at * 8, valid * 8);
  }

 private:
  template <class T>
  __device__ __noinline__ void write_each(Run<T> run, int64_t at, int64_t valid) const {
#pragma unroll 1
    for (int i = 0; i < kRun && i < valid; ++i) {
      Exact value;
      if constexpr (std::is_integral_v<T>) {
        value = Exact::of(Int128{run.at[i]});
      } else {
        value = exact_value(run.at[i]);
      }
      store_exact(codec.encoding, data, at + i, value, first_index + at + i);
    }
  }
};

}  // namespace narrowcast::cuda
