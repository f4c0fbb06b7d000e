#include "cpu/backend.h"

#include "base/error.h"
#include "cpu/convert.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/reduce.h"
#include "cpu/scaled.h"
#include "cpu/tensors.h"
#include "cpu/threads.h"

namespace narrowcast::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  std::string describe() const override {
    return text(kernels().name, ", ", thread_count(), thread_count() == 1 ? " thread" : " threads");
  }

  void* allocate(int64_t bytes, ncast_stream) override { return cpu::allocate(bytes); }

  void release(void* data, int64_t bytes) override { cpu::release(data, bytes); }

  void cast(const CastPlan& plan, const void* input, void* output, int64_t count,
            const Execution& execution) override {
    cpu::cast(plan, input, output, count, execution);
  }

  void reduce(const ReducePlan& plan, const void* const* inputs, void* output, int64_t count,
              const Execution& execution) override {
    cpu::reduce(plan, inputs, output, count, execution);
  }

  void reduce_scaled(const ScaledPlan& plan, const ScaledData* inputs, ScaledData output,
                     Shape shape, const Execution& execution) override {
    cpu::reduce_scaled(plan, inputs, output, shape, execution);
  }

  TensorBackend& tensors() override { return tensors_; }

 private:
  CpuTensors tensors_;
};

}  // namespace

Backend& backend() {
  // Never destroyed: other threads may still call while the process exits.
  static Backend* const instance = new CpuBackend;
  return *instance;
}

}  // namespace narrowcast::cpu
