#pragma once

#include "backend/backend.h"
#include "codec/arithmetic.h"
#include "codec/feedback.h"
#include "codec/frame.h"
#include "codec/partial_kernels.h"

namespace narrowcast::collective {

/// What a codec needs of the device that it runs on.
struct Processor {
  Backend& backend;
  Execution execution;
  FeedbackKernels& feedback;
  PartialKernels& partials;
  /// Of the codes within a frame, and of each part of the scratch.
  int64_t alignment;
};

/// The frames of a lossy wire, for one call on one rank. A frame holds a range's scales, and then
/// its codes.
///
/// With a residual, whoever quantizes an input adds to it what that lost last time. What the result
/// loses goes to the residual of one rank.
class Wire {
 public:
  /// `scratch` has `scratch_bytes` for the longest range.
  Wire(const Request& request, const WirePlan& plan, const Processor& processor, int64_t longest,
       std::byte* scratch);

  static int64_t scratch_bytes(int64_t longest, int64_t alignment);
  static int64_t frame_bytes(const WirePlan& plan, int64_t count, int64_t alignment);
  int64_t frame_bytes(int64_t count) const {
    return frame_bytes(plan_, count, processor_.alignment);
  }

  /// Room for the float32 values that `encode` or `encode_result` is given.
  float* values() const { return values_; }

  /// Returns a rank's input in float32.
  const float* widen(const void* input, Range range) const;

  /// Each sender rounds with noise of its own, so that stochastic errors cancel in the sum.
  void encode(const float* input, Range range, int sender, std::byte* frame) const;

  /// Folds all ranks' codes in float32, in order, and quantizes the result. This rank keeps what
  /// that loses of `own_share`.
  void fold(const ScaledData* sources, Range range, Range own_share, std::byte* frame) const;

  /// The next call will divide this rank's input by `weight`.
  void encode_result(const float* result, Range range, float weight, std::byte* frame) const;

  void dequantize(const std::byte* frame, Range range, float* values) const;
  void decode(const std::byte* frame, Range range, void* output) const;

  ScaledData parts_of(const std::byte* frame, Range range) const;

 private:
  void run(const ScaledPlan& plan, const ScaledData* inputs, ScaledData output, Range range,
           int step) const;
  Residual residual_of(Range range) const;

  const Request& request_;
  const WirePlan& plan_;
  const Processor& processor_;
  float* values_;
  float* sent_;
  float* rounded_;
};

}  // namespace narrowcast::collective
