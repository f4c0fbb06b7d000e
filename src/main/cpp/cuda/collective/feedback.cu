#include "cuda/collective/relay.h"

namespace narrowcast::cuda {
namespace {

__global__ void __launch_bounds__(kThreadsPerBlock)
    note_losses(const float* kept, const float* exact, const float* rounded, float weight,
                float* residual, int64_t count) {
  const int64_t i = thread_index();
  if (i >= count) return;
  const float loss = (exact[i] - rounded[i]) * weight;
  const float sum = kept == nullptr ? loss : kept[i] + loss;
  // A value that diverged shows in the result. Kept here, it would spoil every later one.
  residual[i] = isfinite(sum) ? sum : 0.0F;
}

}  // namespace

void launch_feedback(const float* kept, const float* exact, const float* rounded, float weight,
                     float* residual, int64_t count, cudaStream_t stream) {
  note_losses<<<blocks_for(count, 1), kThreadsPerBlock, 0, stream>>>(kept, exact, rounded, weight,
                                                                     residual, count);
  check_launch();
}

}  // namespace narrowcast::cuda
