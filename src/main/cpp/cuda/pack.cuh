#pragma once

#include <cstdint>
#include <type_traits>

#include "format/portability.h"

/// Moves a few bytes between memory and registers with the widest instructions that fit.
namespace narrowcast::cuda {

/// `kBytes` is 4, 8 or a multiple of 16.
template <int kBytes>
struct alignas(kBytes < 16 ? kBytes : 16) Pack {
  uint32_t words[kBytes / 4];
};

namespace pack_detail {

template <int kBytes>
__device__ __forceinline__ bool is_whole(const void* address, int64_t valid_bytes) {
  return valid_bytes >= kBytes && reinterpret_cast<uintptr_t>(address) % alignof(Pack<kBytes>) == 0;
}

template <int kBytes>
__device__ __noinline__ Pack<kBytes> fetch_bytes(const uint8_t* bytes, int64_t valid_bytes) {
  Pack<kBytes> pack{};
#pragma unroll
  for (int i = 0; i < kBytes; ++i) {
    if (i < valid_bytes) pack.words[i / 4] |= uint32_t{bytes[i]} << (i % 4 * 8);
  }
  return pack;
}

template <int kBytes>
__device__ __noinline__ void put_bytes(Pack<kBytes> pack, uint8_t* bytes, int64_t valid_bytes) {
#pragma unroll
  for (int i = 0; i < kBytes; ++i) {
    if (i < valid_bytes) bytes[i] = static_cast<uint8_t>(pack.words[i / 4] >> (i % 4 * 8));
  }
}

}  // namespace pack_detail

/// Reads at any alignment, and no more than `valid_bytes`, which may be negative; the rest are
/// zero.
template <int kBytes>
__device__ __forceinline__ Pack<kBytes> fetch(const void* base, int64_t offset,
                                              int64_t valid_bytes) {
  const uint8_t* address = static_cast<const uint8_t*>(base) + offset;
  if (__builtin_expect(pack_detail::is_whole<kBytes>(address, valid_bytes), true)) {
    return *reinterpret_cast<const Pack<kBytes>*>(address);
  }
  return pack_detail::fetch_bytes<kBytes>(address, valid_bytes);
}

/// Writes at any alignment, and no more than `valid_bytes`, which may be negative.
template <int kBytes>
__device__ __forceinline__ void put(const Pack<kBytes>& pack, void* base, int64_t offset,
                                    int64_t valid_bytes) {
  uint8_t* address = static_cast<uint8_t*>(base) + offset;
  if (__builtin_expect(pack_detail::is_whole<kBytes>(address, valid_bytes), true)) {
    *reinterpret_cast<Pack<kBytes>*>(address) = pack;
  } else {
    pack_detail::put_bytes(pack, address, valid_bytes);
  }
}

/// Calls `launch(begin, end)` over [0, `count`). If `data` is a slice at an odd place, a short
/// first launch lets the main one start on a whole pack of `pack_count` elements.
template <class Launch>
void launch_aligned(const void* data, int element_bytes, int pack_count, int64_t count,
                    const Launch& launch) {
  constexpr int64_t kWorthTwoLaunches = 1 << 16;
  const auto head =
      static_cast<int64_t>(-(reinterpret_cast<uintptr_t>(data) / element_bytes) % pack_count);
  if (head == 0 || count < kWorthTwoLaunches) return launch(0, count);
  launch(0, head);
  launch(head, count);
}

}  // namespace narrowcast::cuda
