#include "cuda/runtime.h"

#include <chrono>
#include <thread>
#include <vector>

#include "base/error.h"
#include "cuda/activity.h"
#include "cuda/kernels.cuh"
#include "cuda/scratch.cuh"
#include "cuda/support.cuh"
#include "cuda/tensors.cuh"

namespace narrowcast::cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int device) : device_(device), tensors_(device) {}

  std::string describe() const override {
    const DeviceInfo& info = info_of(device_);
    return text(info.properties.name, ", sm_", info.properties.major, info.properties.minor,
                info.hardware_fp8 ? ", hardware fp8" : ", software fp8");
  }

  void* allocate(int64_t bytes, ncast_stream stream) override {
    const DeviceScope scope(device_);
    refuse_capture(static_cast<cudaStream_t>(stream), "allocating a tensor");
    void* data = nullptr;
    release_parked();
    cudaError_t allocated = cudaMalloc(&data, greater<int64_t>(bytes, 1));
    if (allocated == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      wait_for_parked_memory();
      allocated = cudaMalloc(&data, greater<int64_t>(bytes, 1));
    }
    if (allocated == cudaErrorMemoryAllocation) refuse_allocation(bytes);
    check(allocated, "allocating");
    // Done before returning, so that any stream finds the zeros.
    cudaError_t cleared = cudaMemsetAsync(data, 0, bytes, static_cast<cudaStream_t>(stream));
    if (cleared == cudaSuccess) cleared = cudaStreamSynchronize(static_cast<cudaStream_t>(stream));
    if (cleared != cudaSuccess) cudaFree(data);
    check(cleared, "clearing new memory");
    return data;
  }

  void release(void* data, int64_t) override {
    release_between_collectives([device = device_, data] {
      const DeviceScope scope(device);
      check(cudaDeviceSynchronize(), "waiting for the work on a tensor that is being closed");
      check(cudaFree(data), "freeing");
    });
  }

  void cast(const CastPlan& plan, const void* input, void* output, int64_t count,
            const Execution& execution) override {
    const DeviceScope scope(device_);
    if (count != 0) cuda::cast(info_of(device_), plan, input, output, count, execution);
  }

  void reduce(const ReducePlan& plan, const void* const* inputs, void* output, int64_t count,
              const Execution& execution) override {
    const DeviceScope scope(device_);
    if (count != 0) cuda::reduce(info_of(device_), plan, inputs, output, count, execution);
  }

  void reduce_scaled(const ScaledPlan& plan, const ScaledData* inputs, ScaledData output,
                     Shape shape, const Execution& execution) override {
    const DeviceScope scope(device_);
    if (shape.count() == 0) return;
    cuda::reduce_scaled(info_of(device_), plan, inputs, output, shape, execution);
  }

  TensorBackend& tensors() override { return tensors_; }

 private:
  /// Gives the collectives that keep freed memory parked a second to finish.
  static void wait_for_parked_memory() {
    for (int naps = 0; naps < 1000 && !release_parked(); ++naps) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  [[noreturn]] void refuse_allocation(int64_t bytes) const {
    cudaGetLastError();
    size_t free = 0;
    size_t total = 0;
    cudaMemGetInfo(&free, &total);
    fail(NCAST_OUT_OF_MEMORY, "too little memory for ", bytes, " bytes on cuda:", device_, ": ",
         free, " of its ", total, " bytes are free");
  }

  int device_;
  CudaTensors tensors_;
};

std::vector<CudaBackend>* make_backends() {
  auto* backends = new std::vector<CudaBackend>;
  for (int device = 0; device < device_count(); ++device) backends->emplace_back(device);
  return backends;
}

}  // namespace

Backend& backend(int device) {
  info_of(device);
  // Never destroyed: other threads may still call while the process exits.
  static std::vector<CudaBackend>* const backends = make_backends();
  return (*backends)[device];
}

void copy(int device, const void* input, void* output, int64_t bytes, ncast_stream stream) {
  const DeviceScope scope(device);
  // A copy that waited behind a collective could hold up a peer's copy, and so the collective.
  synchronize_stream(device, stream);
  queue_copy(input, output, bytes, static_cast<cudaStream_t>(stream));
  check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "copying");
}

void fetch_result(int device, const std::function<void(void*)>& write, void* output, int64_t bytes,
                  ncast_stream stream) {
  const DeviceScope scope(device);
  refuse_capture(static_cast<cudaStream_t>(stream), "a result in the host's memory");
  const Scratch<std::byte> result(bytes, static_cast<cudaStream_t>(stream));
  write(result.data());
  copy(device, result.data(), output, bytes, stream);
}

void synchronize(int device) {
  const DeviceScope scope(device);
  check(cudaDeviceSynchronize(), "queued work");
  report_failed_collectives(device, std::nullopt);
}

bool try_synchronize(int device) {
  const DeviceScope scope(device);
  return try_between_collectives([] { check(cudaDeviceSynchronize(), "queued work"); });
}

ncast_stream create_stream(int device) {
  const DeviceScope scope(device);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return stream;
}

void synchronize_stream(int device, ncast_stream stream) {
  const DeviceScope scope(device);
  refuse_capture(static_cast<cudaStream_t>(stream), "a wait for the GPU, or a copy to or from it,");
  check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "queued work");
  report_failed_collectives(device, stream);
}

void destroy_stream(int device, ncast_stream stream) {
  const DeviceScope scope(device);
  check(cudaStreamDestroy(static_cast<cudaStream_t>(stream)), "destroying a stream");
}

}  // namespace narrowcast::cuda
