#pragma once

#include <cstdint>

#include "format/narrow_codec.h"
#include "format/scheme.h"

namespace narrowcast {

/// A key that orders magnitudes as integers, with infinity and then NaN above all others.
HOST_DEVICE uint32_t magnitude_key(float value) { return bits_of(value) & kMagnitudeMask; }

/// Chooses, stores and reads the scales of one scheme.
class Scaler {
 public:
  HOST_DEVICE explicit Scaler(const Scheme& scheme)
      : largest_(scheme.code.is_narrow_float() ? float_of(NarrowCodec(scheme.code).largest_bits)
                                               : kLargestInt8),
        rule_(scheme.rule) {}

  /// The scale of a block whose greatest `magnitude_key` is `amax`.
  HOST_DEVICE float scale_for(uint32_t amax) const {
    if (amax >= kInfinityBits) return float_of(kNanBits);
    if (amax == 0) return 1;
    if (rule_ == ScaleRule::kFloat32) {
      // A scale of zero or infinity would lose the block.
      return float_of(greater(lesser(bits_of(float_of(amax) / largest_), kInfinityBits - 1), 1U));
    }
    // The difference of two floats' bits holds the floor of the logarithm of their ratio.
    const uint32_t unit = rule_ == ScaleRule::kPowerOfTwoUp ? bits_of(largest_) - kFractionMask
                                                            : bits_of(largest_) & kInfinityBits;
    const int exponent = static_cast<int32_t>(amax - unit) >> kFractionBits;
    return power_of_two(greater(exponent + 127, 0));
  }

  HOST_DEVICE float load_scale(const void* scales, int64_t index) const {
    return value_of(load_stored(scales, index));
  }

  /// `load_scale` in two steps, so that a GPU thread need not wait for each load in turn.
  HOST_DEVICE uint32_t load_stored(const void* scales, int64_t index) const {
    if (rule_ == ScaleRule::kFloat32) return load<uint32_t>(scales, index);
    return load<uint8_t>(scales, index);
  }

  HOST_DEVICE float value_of(uint32_t stored) const {
    return rule_ == ScaleRule::kFloat32 ? float_of(stored) : power_of_two(stored);
  }

  HOST_DEVICE void store_scale(void* scales, int64_t index, float scale) const {
    if (rule_ == ScaleRule::kFloat32) return store(scales, index, scale);
    store(scales, index, static_cast<uint8_t>(bits_of(scale) >> kFractionBits));
  }

  /// The int8 code of a scaled value: nearest-even within +-127, and 0 for NaN.
  HOST_DEVICE static int8_t int8_code(float scaled) {
    constexpr float kWhole = 0x1.8p23F;  // Its step is 1, so adding it rounds.
    const float clamped = lesser(greater(scaled, -kLargestInt8), +kLargestInt8);
    return static_cast<int8_t>(scaled != scaled ? 0 : bits_of(clamped + kWhole));
  }

 private:
  static constexpr float kLargestInt8 = 127;
  static constexpr uint32_t kFractionMask = (1U << kFractionBits) - 1;

  /// The value of an e8m0fnu code.
  HOST_DEVICE static float power_of_two(uint32_t code) {
    if (code == 0xFF) return float_of(kNanBits);
    return float_of(code == 0 ? 1U << (kFractionBits - 1) : code << kFractionBits);
  }

  float largest_;
  ScaleRule rule_;
};

}  // namespace narrowcast
