#pragma once

#include <cstdint>

#include "format/scale.h"

namespace narrowcast {

/// The block of `ScaleRule::kTwoLevel`.
constexpr int64_t kTwoLevelBlock = 16;

/// Chooses and reads nvfp4's scales: an e4m3fn for each block, under one float32 for the tensor.
///
/// Each step rounds to float32 in the order that NVIDIA's Model Optimizer has, so the bytes are
/// its bytes. Nothing that concerns a block branches on a value, so loops of it vectorize.
class TwoLevelScaler {
 public:
  HOST_DEVICE explicit TwoLevelScaler(float outer) : outer_(outer) {}

  /// The outer scale of a tensor whose greatest `magnitude_key` is `amax`.
  HOST_DEVICE static float outer_for(uint32_t amax) {
    if (amax >= kInfinityBits) return float_of(kNanBits);
    if (amax == 0) return 1;
    // A normal number has a finite reciprocal, which some files store, and keeps each block's
    // scale above zero.
    float outer = greater(float_of(amax) / (kLargestCode * kLargestScale), 0x1p-126F);
    while (outer * kLargestScale * kLargestCode > kLargestFloat) {
      outer = float_of(bits_of(outer) - 1);
    }
    return outer;
  }

  /// What to store for a block whose greatest `magnitude_key` is `amax`.
  HOST_DEVICE uint32_t stored_for(uint32_t amax) const {
    const float ideal = float_of(amax) / (kLargestCode * outer_);
    // The codec saturates, and keeps a NaN.
    const float wanted = ideal == 0 ? 1.0F : greater(ideal, +kSmallestScale);
    return codec().encode(amax >= kInfinityBits ? float_of(kNanBits) : wanted, 0);
  }

  /// What the codes of a block are multiplied by.
  HOST_DEVICE float value_of(uint32_t stored) const { return codec().decode(stored) * outer_; }

  static constexpr float kLargestCode = 6;

 private:
  static constexpr float kLargestScale = 448;
  static constexpr float kSmallestScale = 0x1p-9F;

  HOST_DEVICE static NarrowCodec codec() { return NarrowCodec(format_of<NCAST_FLOAT8_E4M3FN>()); }

  float outer_;
};

}  // namespace narrowcast
