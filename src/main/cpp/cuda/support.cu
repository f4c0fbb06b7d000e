#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "cuda/runtime.h"
#include "cuda/support.cuh"

namespace narrowcast::cuda {
namespace {

/// Its attributes tell which of the built architectures a card runs.
__global__ void probe() {}

std::string version_text(int version) { return text(version / 1000, '.', version % 1000 / 10); }

struct Census {
  int count = 0;
  std::string why_none;

  Census() {
    // Streams that share one of the driver's 8 queues block each other, and ranks on one GPU would
    // deadlock. The driver reads this once, when it starts.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    const cudaError_t result = cudaGetDeviceCount(&count);
    if (result == cudaSuccess) return;
    count = 0;
    int driver = 0;
    cudaDriverGetVersion(&driver);
    why_none = cudaGetErrorString(result);
    if (result == cudaErrorInsufficientDriver || driver == 0) {
      why_none =
          text("it needs an NVIDIA driver for CUDA ", CUDART_VERSION / 1000, ".0 or later, and ",
               driver == 0 ? "none is installed" : "this one is for " + version_text(driver));
    }
  }
};

const Census& census() {
  static const Census* const taken = new Census;
  return *taken;
}

void require_present(int device) {
  const int count = census().count;
  if (device >= 0 && device < count) return;
  fail(NCAST_UNSUPPORTED, "cuda:", device, " cannot be used: ",
       count == 0 ? census().why_none : text("the devices are cuda:0 to cuda:", count - 1));
}

bool allows_hardware_fp8() {
  const std::string choice = environment_choice("NARROWCAST_CUDA_FP8").value_or("auto");
  if (choice != "auto" && choice != "software") {
    fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_CUDA_FP8 is \"", choice, "\"; use auto or software");
  }
  return choice == "auto";
}

DeviceInfo inspect(int device) {
  const DeviceScope scope(device);
  DeviceInfo info{};
  check(cudaGetDeviceProperties(&info.properties, device), "reading the device's properties");
  cudaFuncAttributes built{};
  const cudaError_t result = cudaFuncGetAttributes(&built, probe);
  if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction) {
    cudaGetLastError();
    fail(NCAST_UNSUPPORTED, "cuda:", device, " cannot be used: this build has no code for the sm_",
         info.properties.major, info.properties.minor, " of ", info.properties.name,
         "; build with -Dcuda.architectures=native");
  }
  check(result, "loading the kernels");
  info.hardware_fp8 = allows_hardware_fp8() && built.ptxVersion >= 89;
  return info;
}

}  // namespace

int device_count() { return census().count; }

void check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  // Otherwise the next launch would report it again.
  cudaGetLastError();
  fail(result == cudaErrorMemoryAllocation ? NCAST_OUT_OF_MEMORY : NCAST_DEVICE_FAILED, action,
       " failed on the GPU: ", cudaGetErrorString(result), " (", cudaGetErrorName(result), ")");
}

void queue_copy(const void* input, void* output, int64_t bytes, cudaStream_t stream) {
  if (bytes == 0 || input == output) return;
  check(cudaMemcpyAsync(output, input, bytes, cudaMemcpyDefault, stream), "copying");
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &capture), "reading the stream's state");
  return capture != cudaStreamCaptureStatusNone;
}

void refuse_capture(cudaStream_t stream, const char* action) {
  if (!is_capturing(stream)) return;
  fail(NCAST_UNSUPPORTED, action, " cannot be captured in a CUDA graph; do it before the capture ",
       "begins or after it ends");
}

void* driver_function(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, CUDART_VERSION / 1000 * 1000,
                                         cudaEnableDefault, nullptr),
        "finding a function of the driver");
  if (function == nullptr) fail(NCAST_UNSUPPORTED, "the NVIDIA driver has no ", name);
  return function;
}

const DeviceInfo& info_of(int device) {
  require_present(device);
  static auto* const known = new std::vector<std::unique_ptr<DeviceInfo>>(census().count);
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::unique_ptr<DeviceInfo>& info = (*known)[device];
  if (!info) info = std::make_unique<DeviceInfo>(inspect(device));
  return *info;
}

// Contexts, not device numbers: going back to "device 0" would create a context there.
DeviceScope::DeviceScope(int device) {
  require_present(device);
  static const auto get_current =
      reinterpret_cast<CUresult (*)(CUcontext*)>(driver_function("cuCtxGetCurrent"));
  get_current(&previous_);
  check(cudaSetDevice(device), "selecting the device");
}

DeviceScope::~DeviceScope() {
  static const auto set_current =
      reinterpret_cast<CUresult (*)(CUcontext)>(driver_function("cuCtxSetCurrent"));
  if (previous_ != nullptr) set_current(previous_);
}

}  // namespace narrowcast::cuda
