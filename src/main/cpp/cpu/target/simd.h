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
using Doubles = Vector<double>;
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

HWY_INLINE Floats splat_bits(uint32_t bits) { return as<float>(splat<uint32_t>(bits)); }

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

using HalfTag = hn::Rebind<hwy::float16_t, Tag<float>>;
using HalfBitsTag = hn::Rebind<int16_t, Tag<float>>;

HWY_INLINE Shorts to_float16(Floats low, Floats high) {
  return hn::Combine(Tag<int16_t>(), hn::BitCast(HalfBitsTag(), hn::DemoteTo(HalfTag(), high)),
                     hn::BitCast(HalfBitsTag(), hn::DemoteTo(HalfTag(), low)));
}

/// `halves` is half a vector of any type.
template <class V>
HWY_INLINE Floats from_float16(V halves) {
  return hn::PromoteTo(Tag<float>(), hn::BitCast(HalfTag(), halves));
}

/// The values of a `Floats`, in float64.
struct Widened {
  Doubles low;
  Doubles high;
};

HWY_INLINE Widened widen(Floats values) {
  return {hn::PromoteTo(Tag<double>(), hn::LowerHalf(values)),
          hn::PromoteTo(Tag<double>(), hn::UpperHalf(hn::Half<Tag<float>>(), values))};
}

HWY_INLINE Widened load_widened(const char* values) {
  const auto half_at = [values](int64_t offset) {
    const auto bytes =
        hn::LoadU(hn::Half<Tag<uint8_t>>(), reinterpret_cast<const uint8_t*>(values) + offset);
    return hn::PromoteTo(Tag<double>(), hn::BitCast(hn::Half<Tag<float>>(), bytes));
  };
  return {half_at(0), half_at(kVectorBytes / 2)};
}

HWY_INLINE Floats to_floats(Widened values) {
  const hn::Half<Tag<float>> half;
  return hn::Combine(Tag<float>(), hn::DemoteTo(half, values.high), hn::DemoteTo(half, values.low));
}

// Each target has:
// - `either_is_nan`, by lane;
// - `weigh_shorts`: in each word, its two signed halves times their weights, added;
// - `weigh_bytes`: the same in each short, for weights of at most 64;
// - `pack_bytes`, which saturates. x86 packs within each 128-bit block, so the blocks' pieces are
//   put in order afterwards: by `order_bytes` after both packs, by `order_shorts` after one.
#if HWY_TARGET <= HWY_AVX3 && HWY_ARCH_X86
HWY_INLINE hn::Mask<Tag<float>> either_is_nan(Floats a, Floats b) {
  return {_mm512_cmp_ps_mask(a.raw, b.raw, _CMP_UNORD_Q)};
}
HWY_INLINE Words weigh_shorts(Shorts pairs, Shorts weights) {
  return Words{_mm512_madd_epi16(pairs.raw, weights.raw)};
}
HWY_INLINE Shorts weigh_bytes(Bytes pairs, Bytes weights) {
  return Shorts{_mm512_maddubs_epi16(weights.raw, pairs.raw)};
}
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
HWY_INLINE hn::Mask<Tag<float>> either_is_nan(Floats a, Floats b) {
  return {_mm256_cmp_ps(a.raw, b.raw, _CMP_UNORD_Q)};
}
HWY_INLINE Words weigh_shorts(Shorts pairs, Shorts weights) {
  return Words{_mm256_madd_epi16(pairs.raw, weights.raw)};
}
HWY_INLINE Shorts weigh_bytes(Bytes pairs, Bytes weights) {
  return Shorts{_mm256_maddubs_epi16(weights.raw, pairs.raw)};
}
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
HWY_INLINE hn::Mask<Tag<float>> either_is_nan(Floats a, Floats b) {
  return hn::IsNaN(Floats(vmaxq_f32(a.raw, b.raw)));
}
HWY_INLINE Words weigh_shorts(Shorts pairs, Shorts weights) {
  return Words(vpaddq_s32(vmull_s16(vget_low_s16(pairs.raw), vget_low_s16(weights.raw)),
                          vmull_high_s16(pairs.raw, weights.raw)));
}
HWY_INLINE Shorts weigh_bytes(Bytes pairs, Bytes weights) {
  const int8x16_t left = as<int8_t>(pairs).raw;
  const int8x16_t right = as<int8_t>(weights).raw;
  return Shorts(
      vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right)));
}
HWY_INLINE Bytes pack_bytes(Shorts low, Shorts high) {
  return as<uint8_t>(Vector<int8_t>(vqmovn_high_s16(vqmovn_s16(low.raw), high.raw)));
}
HWY_INLINE Bytes order_bytes(Bytes packed) { return packed; }
HWY_INLINE Shorts order_shorts(Shorts packed) { return packed; }
#endif

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
