#include "codec/cpu_feedback.h"

#include "cpu/float_environment.h"
#include "cpu/kernels.h"

// The caller's arrays may be misaligned, hence `load` and `store`. Each function copies
// `residual`'s fields, since a store could otherwise change them for all that the compiler knows.
namespace narrowcast::collective {

void CpuFeedback::to_send(const Residual& residual, const float* input, float* sent) {
  const cpu::FloatEnvironment environment;
  const auto [rules, kept, count] = residual;
  int rare = 0;
  for (int64_t i = 0; i < count; ++i) {
    sent[i] = load<float>(input, i) + load<float>(kept, i);
    rare |= rules.is_ordinary(load<float>(input, i), load<float>(kept, i)) ? 0 : -1;
  }
  is_ordinary_ = rare == 0;
  for (int64_t i = 0; rare != 0 && i < count; ++i) {
    sent[i] = rules.to_send(load<float>(input, i), load<float>(kept, i));
  }
}

void CpuFeedback::after_input(const Residual& residual, const float* input, const float* rounded) {
  const cpu::FloatEnvironment environment;
  const auto [rules, kept, count] = residual;
  if (is_ordinary_) {
    for (int64_t i = 0; i < count; ++i)
      store(kept, i, load<float>(input, i) + load<float>(kept, i) - rounded[i]);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    store(kept, i, rules.after_input(load<float>(input, i), load<float>(kept, i), rounded[i]));
  }
}

void CpuFeedback::after_result(const Residual& residual, const float* exact, const float* rounded,
                               float weight) {
  const cpu::FloatEnvironment environment;
  const auto [rules, kept, count] = residual;
  for (int64_t i = 0; i < count; ++i) {
    store(kept, i, rules.after_result(load<float>(kept, i), exact[i], rounded[i], weight));
  }
}

void CpuFeedback::after_output(const Residual& residual, const float* output) {
  const auto [rules, kept, count] = residual;
  uint32_t amax = 0;
  cpu::kernels().raise_amax(output, count, count, &amax);
  if (amax < kInfinityBits) return;
  const cpu::FloatEnvironment environment;
  for (int64_t i = 0; i < count; ++i) {
    store(kept, i, Feedback::after_output(load<float>(kept, i), load<float>(output, i)));
  }
}

}  // namespace narrowcast::collective
