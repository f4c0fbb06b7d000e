#include "exec/cuda/feedback.h"

namespace narrowcast::cuda {
namespace {

using collective::Residual;

__global__ void __launch_bounds__(kThreadsPerBlock)
    add_residual(const Residual kept, const float* input, float* sent) {
  const int64_t i = thread_index();
  if (i < kept.count) sent[i] = kept.rules.to_send(input[i], kept.values[i]);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    keep_input_loss(const Residual kept, const float* input, const float* rounded) {
  const int64_t i = thread_index();
  if (i >= kept.count) return;
  kept.values[i] = kept.rules.after_input(input[i], kept.values[i], rounded[i]);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    keep_result_loss(const Residual kept, const float* exact, const float* rounded, float weight) {
  const int64_t i = thread_index();
  if (i >= kept.count) return;
  kept.values[i] = kept.rules.after_result(kept.values[i], exact[i], rounded[i], weight);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    forget_diverged(const Residual kept, const float* output) {
  const int64_t i = thread_index();
  if (i >= kept.count) return;
  kept.values[i] = collective::Feedback::after_output(kept.values[i], output[i]);
}

template <class Kernel, class... Arguments>
void launch(Kernel kernel, cudaStream_t stream, const Residual& kept, Arguments... arguments) {
  if (kept.count == 0) return;
  kernel<<<blocks_for(kept.count, 1), kThreadsPerBlock, 0, stream>>>(kept, arguments...);
  check_launch();
}

}  // namespace

void GpuFeedback::to_send(const Residual& residual, const float* input, float* sent) {
  launch(add_residual, stream_, residual, input, sent);
}

void GpuFeedback::after_input(const Residual& residual, const float* input, const float* rounded) {
  launch(keep_input_loss, stream_, residual, input, rounded);
}

void GpuFeedback::after_result(const Residual& residual, const float* exact, const float* rounded,
                               float weight) {
  launch(keep_result_loss, stream_, residual, exact, rounded, weight);
}

void GpuFeedback::after_output(const Residual& residual, const float* output) {
  launch(forget_diverged, stream_, residual, output);
}

}  // namespace narrowcast::cuda
