#pragma once

#include "format/scale.h"

namespace narrowcast::collective {

/// Error feedback for one element, on the host and on a GPU.
///
/// A residual holds only what rounding lost. Whatever is beyond the wire's range shows in this
/// call's result; kept in the residual, it would spoil later ones too.
class Feedback {
 public:
  HOST_DEVICE explicit Feedback(const Scheme& wire) : largest_(largest_value(wire)) {}

  /// Whether `to_send` is just the sum, and `after_input` just what rounding takes from that.
  HOST_DEVICE bool is_ordinary(float input, float residual) const {
    return __builtin_fabsf(input) + __builtin_fabsf(residual) <= largest_;
  }

  /// What a rank quantizes. Its residual never pushes an input out of the wire's range: an average
  /// over n ranks leaves up to n half steps there. What does not fit waits for a later call.
  HOST_DEVICE float to_send(float input, float residual) const {
    const float sum = input + residual;
    const float sent = is_finite(residual) ? clamp_magnitude(sum, largest_) : sum;
    return is_in_range(input) ? sent : input;
  }

  /// The residual once `to_send(input, residual)` has been quantized to `rounded`.
  HOST_DEVICE float after_input(float input, float residual, float rounded) const {
    return kept(input, input + residual - rounded);
  }

  /// The owner's residual once the result `exact` has been quantized to `rounded`. `weight` is what
  /// the next call will divide this rank's input by.
  HOST_DEVICE float after_result(float residual, float exact, float rounded, float weight) const {
    return kept(exact, residual + (exact - rounded) * weight);
  }

  /// Every rank's residual once it has the result, whichever rank's input diverged.
  HOST_DEVICE static float after_output(float residual, float output) {
    return is_finite(output) ? residual : 0.0F;
  }

 private:
  HOST_DEVICE static bool is_finite(float value) { return __builtin_fabsf(value) <= kLargestFloat; }
  HOST_DEVICE bool is_in_range(float value) const { return __builtin_fabsf(value) <= largest_; }

  HOST_DEVICE float kept(float value, float loss) const {
    const float finite = is_finite(loss) ? loss : 0.0F;
    return is_in_range(value) ? finite : 0.0F;
  }

  float largest_;
};

/// Some consecutive elements of a residual.
struct Residual {
  Feedback rules;
  float* values;
  int64_t count;
};

/// `Feedback`'s steps for arrays on one device.
class FeedbackKernels {
 public:
  virtual void to_send(const Residual& residual, const float* input, float* sent) = 0;
  /// Follows the `to_send` of the same elements.
  virtual void after_input(const Residual& residual, const float* input, const float* rounded) = 0;
  virtual void after_result(const Residual& residual, const float* exact, const float* rounded,
                            float weight) = 0;
  virtual void after_output(const Residual& residual, const float* output) = 0;

 protected:
  ~FeedbackKernels() = default;
};

}  // namespace narrowcast::collective
