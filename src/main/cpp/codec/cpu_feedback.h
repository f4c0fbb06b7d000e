#pragma once

#include "codec/feedback.h"

namespace narrowcast::collective {

class CpuFeedback final : public FeedbackKernels {
 public:
  void to_send(const Residual& residual, const float* input, float* sent) override;
  void after_input(const Residual& residual, const float* input, const float* rounded) override;
  void after_result(const Residual& residual, const float* exact, const float* rounded,
                    float weight) override;
  void after_output(const Residual& residual, const float* output) override;

 private:
  /// Whether all that the latest `to_send` saw `is_ordinary`.
  bool is_ordinary_ = false;
};

}  // namespace narrowcast::collective
