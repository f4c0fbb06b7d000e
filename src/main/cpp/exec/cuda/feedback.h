#pragma once

#include "codec/feedback.h"
#include "cuda/support.cuh"

namespace narrowcast::cuda {

/// Queues each step on a stream. Every array is device memory.
class GpuFeedback final : public collective::FeedbackKernels {
 public:
  using Residual = collective::Residual;

  explicit GpuFeedback(cudaStream_t stream) : stream_(stream) {}

  void to_send(const Residual& residual, const float* input, float* sent) override;
  void after_input(const Residual& residual, const float* input, const float* rounded) override;
  void after_result(const Residual& residual, const float* exact, const float* rounded,
                    float weight) override;
  void after_output(const Residual& residual, const float* output) override;

 private:
  cudaStream_t stream_;
};

}  // namespace narrowcast::cuda
