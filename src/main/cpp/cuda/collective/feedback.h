#pragma once

#include "collective/feedback.h"
#include "cuda/support.cuh"

namespace narrowcast::cuda {

/// Queues the steps of `collective::Feedback` for `count` elements of a residual. Every array is
/// device memory.
struct FeedbackSteps {
  collective::Feedback feedback;
  float* residual;
  int64_t count;
  cudaStream_t stream;

  void to_send(const float* input, float* sent) const;
  void after_input(const float* input, const float* rounded) const;
  void after_result(const float* exact, const float* rounded, float weight) const;
  void after_output(const float* output) const;
};

}  // namespace narrowcast::cuda
