#pragma once

#include <cstdint>
#include <cstring>

/// Marks code that is compiled for the host and for a GPU.
///
/// On the host it is always inlined. Files that are compiled for wider instruction sets include it,
/// and the linker must never pick one of their copies for a caller that runs on any CPU.
/// HOST_DEVICE_CALL is for large functions, which such files must not use.
#if defined(__CUDACC__)
#define HOST_DEVICE __host__ __device__ __forceinline__
#define HOST_DEVICE_CALL __host__ __device__ __noinline__ inline
#else
#define HOST_DEVICE [[gnu::always_inline]] inline
#define HOST_DEVICE_CALL inline
#endif

namespace narrowcast {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

template <class To, class From>
HOST_DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Reads element `index`. Host data may be misaligned, as in a wrapped buffer; GPU data never is.
template <class T>
HOST_DEVICE T load(const void* data, int64_t index) {
#if defined(__CUDA_ARCH__)
  return static_cast<const T*>(data)[index];
#else
  T value;
  memcpy(&value, static_cast<const char*>(data) + index * int64_t{sizeof(T)}, sizeof value);
  return value;
#endif
}

template <class T>
HOST_DEVICE void store(void* data, int64_t index, T value) {
#if defined(__CUDA_ARCH__)
  static_cast<T*>(data)[index] = value;
#else
  memcpy(static_cast<char*>(data) + index * int64_t{sizeof(T)}, &value, sizeof value);
#endif
}

template <class T>
HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

/// The index of the highest set bit of a value that is not zero.
HOST_DEVICE int highest_bit(uint64_t value) {
#if defined(__CUDA_ARCH__)
  return 63 - __clzll(static_cast<long long>(value));
#else
  return 63 - __builtin_clzll(value);
#endif
}

HOST_DEVICE int highest_bit(Uint128 value) {
  const auto high = static_cast<uint64_t>(value >> 64);
  return high != 0 ? 64 + highest_bit(high) : highest_bit(static_cast<uint64_t>(value));
}

}  // namespace narrowcast
