#pragma once

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstdint>

/// Highway's vectors for this target, and the few operations that its version 1.0 lacks.
namespace narrowcast::cpu::NARROWCAST_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;

using Floats = Vector<float>;
using Words = Vector<int32_t>;
using Shorts = Vector<int16_t>;
using Bytes = Vector<uint8_t>;

constexpr int64_t kVectorBytes = HWY_LANES(uint8_t);
constexpr int64_t kFloatLanes = kVectorBytes / 4;
static_assert(kVectorBytes >= 16, "The compiler's flags select no vector target of Highway");

template <class T, class V>
HWY_INLINE Vector<T> as(V vector) {
  return hn::BitCast(Tag<T>(), vector);
}

template <class T, class Value>
HWY_INLINE Vector<T> splat(Value value) {
  return hn::Set(Tag<T>(), static_cast<T>(value));
}

HWY_INLINE Bytes load_vector(const void* data) {
  return hn::LoadU(Tag<uint8_t>(), static_cast<const uint8_t*>(data));
}

/// With `stream`, writes past the caches; `data` is then aligned to a vector.
template <class V>
HWY_INLINE void store_vector(V vector, void* data, bool stream) {
  if (stream) return hn::Stream(as<uint8_t>(vector), Tag<uint8_t>(), static_cast<uint8_t*>(data));
  hn::StoreU(as<uint8_t>(vector), Tag<uint8_t>(), static_cast<uint8_t*>(data));
}

HWY_INLINE void finish_streaming() { hwy::FlushStream(); }

/// Saturates to 16 bits, in the order that `pack_bytes` and `order_shorts` expect.
HWY_INLINE Shorts pack_shorts(Words low, Words high) {
#if HWY_ARCH_X86
  return hn::ReorderDemote2To(Tag<int16_t>(), low, high);
#else
  return Shorts(vqmovn_high_s32(vqmovn_s32(low.raw), high.raw));
#endif
}

// x86 packs within each 128-bit block, so the blocks' pieces are put in order afterwards.
#if HWY_TARGET <= HWY_AVX3 && HWY_ARCH_X86
HWY_INLINE Bytes pack_bytes(Shorts low, Shorts high) {
  return Bytes{_mm512_packs_epi16(low.raw, high.raw)};
}
HWY_INLINE Bytes order_bytes(Bytes packed) {
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return Bytes{_mm512_permutexvar_epi32(order, packed.raw)};
}
HWY_INLINE Shorts order_shorts(Shorts packed) {
  return Shorts{_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed.raw)};
}
#elif HWY_ARCH_X86
HWY_INLINE Bytes pack_bytes(Shorts low, Shorts high) {
  return Bytes{_mm256_packs_epi16(low.raw, high.raw)};
}
HWY_INLINE Bytes order_bytes(Bytes packed) {
  return Bytes{_mm256_permutevar8x32_epi32(packed.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
}
HWY_INLINE Shorts order_shorts(Shorts packed) {
  return Shorts{_mm256_permute4x64_epi64(packed.raw, 0xD8)};
}
#else
HWY_INLINE Bytes pack_bytes(Shorts low, Shorts high) {
  return as<uint8_t>(Vector<int8_t>(vqmovn_high_s16(vqmovn_s16(low.raw), high.raw)));
}
HWY_INLINE Bytes order_bytes(Bytes packed) { return packed; }
HWY_INLINE Shorts order_shorts(Shorts packed) { return packed; }
#endif

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
