#include "cuda/collective/feedback.h"

namespace narrowcast::cuda {
namespace {

__global__ void __launch_bounds__(kThreadsPerBlock)
    add_residual(const FeedbackSteps steps, const float* input, float* sent) {
  const int64_t i = thread_index();
  if (i < steps.count) sent[i] = steps.feedback.to_send(input[i], steps.residual[i]);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    keep_input_loss(const FeedbackSteps steps, const float* input, const float* rounded) {
  const int64_t i = thread_index();
  if (i >= steps.count) return;
  steps.residual[i] = steps.feedback.after_input(input[i], steps.residual[i], rounded[i]);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    keep_result_loss(const FeedbackSteps steps, const float* exact, const float* rounded,
                     float weight) {
  const int64_t i = thread_index();
  if (i >= steps.count) return;
  steps.residual[i] = steps.feedback.after_result(steps.residual[i], exact[i], rounded[i], weight);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    forget_diverged(const FeedbackSteps steps, const float* output) {
  const int64_t i = thread_index();
  if (i >= steps.count) return;
  steps.residual[i] = collective::Feedback::after_output(steps.residual[i], output[i]);
}

template <class Kernel, class... Arguments>
void launch(Kernel kernel, const FeedbackSteps& steps, Arguments... arguments) {
  if (steps.count == 0) return;
  kernel<<<blocks_for(steps.count, 1), kThreadsPerBlock, 0, steps.stream>>>(steps, arguments...);
  check_launch();
}

}  // namespace

void FeedbackSteps::to_send(const float* input, float* sent) const {
  launch(add_residual, *this, input, sent);
}

void FeedbackSteps::after_input(const float* input, const float* rounded) const {
  launch(keep_input_loss, *this, input, rounded);
}

void FeedbackSteps::after_result(const float* exact, const float* rounded, float weight) const {
  launch(keep_result_loss, *this, exact, rounded, weight);
}

void FeedbackSteps::after_output(const float* output) const {
  launch(forget_diverged, *this, output);
}

}  // namespace narrowcast::cuda
