#pragma once

#include <cstdint>

#include "backend/tensor_backend.h"
#include "cuda/support.cuh"

/// The launchers of the operations along a tensor. The device is current.
namespace narrowcast::cuda {

/// What `atomicAdd` counts in.
using Counter = unsigned long long;  // NOLINT(google-runtime-int)

void fold(const DeviceInfo& device, const FoldJob& job, cudaStream_t stream);
void dot_rows(const DeviceInfo& device, const DotRowsJob& job, cudaStream_t stream);
void scan(const DeviceInfo& device, const ScanJob& job, cudaStream_t stream);
void sort(const DeviceInfo& device, const SortJob& job, cudaStream_t stream);
void argsort(const DeviceInfo& device, const ArgsortJob& job, cudaStream_t stream);
void histogram(const DeviceInfo& device, const HistogramJob& job, cudaStream_t stream);
void elementwise(const DeviceInfo& device, const ElementwiseJob& job, cudaStream_t stream);

/// Sets `totals[key]` to how often each key of 8 or 16 bits occurs among the codes.
void count_keys(const DeviceInfo& device, const KeyOrder& order, const void* codes, int64_t count,
                Counter* totals, cudaStream_t stream);

/// Replaces counts with their inclusive running sum.
void sum_up(Counter* counts, int64_t count, cudaStream_t stream);

/// Writes the indices of the keys that sort first. Only those of equal keys are in order.
void select_first(const ArgsortJob& job, cudaStream_t stream);

class CudaTensors final : public TensorBackend {
 public:
  explicit CudaTensors(int device) : device_(device) {}

  void fold(const FoldJob& job, const Execution& execution) override {
    launch(cuda::fold, job, execution);
  }
  void dot_rows(const DotRowsJob& job, const Execution& execution) override {
    launch(cuda::dot_rows, job, execution);
  }
  void scan(const ScanJob& job, const Execution& execution) override {
    launch(cuda::scan, job, execution);
  }
  void sort(const SortJob& job, const Execution& execution) override {
    launch(cuda::sort, job, execution);
  }
  void argsort(const ArgsortJob& job, const Execution& execution) override {
    launch(cuda::argsort, job, execution);
  }
  void histogram(const HistogramJob& job, const Execution& execution) override {
    launch(cuda::histogram, job, execution);
  }
  void elementwise(const ElementwiseJob& job, const Execution& execution) override {
    launch(cuda::elementwise, job, execution);
  }

 private:
  template <class Job>
  void launch(void (*launcher)(const DeviceInfo&, const Job&, cudaStream_t), const Job& job,
              const Execution& execution) const {
    const DeviceScope scope(device_);
    launcher(info_of(device_), job, stream_of(execution));
    check_launch();
  }

  int device_;
};

}  // namespace narrowcast::cuda
