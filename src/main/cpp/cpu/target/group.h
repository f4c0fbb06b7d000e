#pragma once

#include <cstdint>

#include "cpu/target/loops.h"
#include "cpu/target/simd.h"
#include "format/narrow_codec.h"

/// The float32 values that a kernel holds in registers, and their arithmetic.
namespace narrowcast::cpu::NARROWCAST_TARGET {

/// As many elements as one vector has bytes.
constexpr int64_t kGroup = kVectorBytes;

struct Group {
  Floats a, b, c, d;
};

template <class Function>
HWY_INLINE Group map(const Group& group, const Function& function) {
  return {function(group.a), function(group.b), function(group.c), function(group.d)};
}

HWY_INLINE void accumulate(Group& sum, const Group& term) {
  sum = {sum.a + term.a, sum.b + term.b, sum.c + term.c, sum.d + term.d};
}

HWY_INLINE void divide(Group& sum, float divisor) {
  const Floats by = splat<float>(divisor);
  sum = {sum.a / by, sum.b / by, sum.c / by, sum.d / by};
}

HWY_INLINE void multiply(Group& group, float factor) {
  const Floats by = splat<float>(factor);
  group = {group.a * by, group.b * by, group.c * by, group.d * by};
}

HWY_INLINE Group load_group(const void* values) {
  const auto* bytes = static_cast<const char*>(values);
  return {as<float>(load_vector(bytes)), as<float>(load_vector(bytes + kVectorBytes)),
          as<float>(load_vector(bytes + 2 * kVectorBytes)),
          as<float>(load_vector(bytes + 3 * kVectorBytes))};
}

HWY_INLINE void store_group(const Group& group, void* values, bool stream) {
  auto* bytes = static_cast<char*>(values);
  store_vector(group.a, bytes, stream);
  store_vector(group.b, bytes + kVectorBytes, stream);
  store_vector(group.c, bytes + 2 * kVectorBytes, stream);
  store_vector(group.d, bytes + 3 * kVectorBytes, stream);
}

HWY_INLINE Words magnitude_of(Floats values) {
  return as<int32_t>(values) & splat<int32_t>(kMagnitudeMask);
}

/// The power of two at or below each magnitude, or the format's smallest normal value.
HWY_INLINE Floats binade_of(Floats size, const NarrowCodec& codec) {
  return as<float>(hn::Max(as<int32_t>(size) & splat<int32_t>(kInfinityBits),
                           splat<int32_t>(codec.smallest_normal_bits)));
}

HWY_INLINE Words greatest_magnitudes(const Group& group) {
  return hn::Max(hn::Max(magnitude_of(group.a), magnitude_of(group.b)),
                 hn::Max(magnitude_of(group.c), magnitude_of(group.d)));
}

HWY_INLINE bool has_nan(const Group& group) {
  return !hn::AllFalse(Tag<float>(),
                       hn::Or(either_is_nan(group.a, group.b), either_is_nan(group.c, group.d)));
}

/// Whether any magnitude's bits are above `limit`. A NaN's are above those of every number.
HWY_INLINE bool exceeds(const Group& group, uint32_t limit) {
  if (HWY_LIKELY(limit == kInfinityBits)) return has_nan(group);
  return !hn::AllFalse(Tag<int32_t>(), greatest_magnitudes(group) > splat<int32_t>(limit));
}

/// A limit that every magnitude exceeds.
constexpr uint32_t kNothingIsOrdinary = ~0U;

/// The greatest `magnitude_key` of several groups.
class Amax {
 public:
  HWY_INLINE void add(const Group& group) { most_ = hn::Max(most_, greatest_magnitudes(group)); }
  HWY_INLINE uint32_t key() const { return hn::GetLane(hn::MaxOfLanes(Tag<int32_t>(), most_)); }

 private:
  Words most_ = splat<int32_t>(0);
};

HWY_INLINE Group upcast_by_lane(const Format& format, const char* codes) {
  HWY_ALIGN float values[kGroup];
  decode(format, codes, values, kGroup);
  return load_group(values);
}

HWY_INLINE void downcast_by_lane(const Encoding& encoding, const Group& group, char* codes,
                                 int64_t index) {
  HWY_ALIGN float values[kGroup];
  store_group(group, values, false);
  encode(encoding, values, codes, kGroup, index);
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
