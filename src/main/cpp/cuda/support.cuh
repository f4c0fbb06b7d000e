#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "backend/backend.h"

/// What every launch needs: error checks, the right device, and a way to pass many inputs.
namespace narrowcast::cuda {

constexpr int kThreadsPerBlock = 256;
constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xFFFFFFFF;

/// Throws an `Error` that says `action` ("copying") failed, and why.
void check(cudaError_t result, const char* action);

inline void check_launch() { check(cudaGetLastError(), "launching a kernel"); }

inline cudaStream_t stream_of(const Execution& execution) {
  return static_cast<cudaStream_t>(execution.stream);
}

/// A function of the driver, which is reached through the runtime so that nothing links to it.
void* driver_function(const char* name);

struct DeviceInfo {
  cudaDeviceProp properties;
  /// Whether to use the card's fp8 instructions. NARROWCAST_CUDA_FP8=software turns them off.
  bool hardware_fp8;
};

/// Throws NCAST_UNSUPPORTED with the reason if `device` cannot be used.
const DeviceInfo& info_of(int device);

/// Makes a device current while it lives, then gives the thread back the context that it had.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();

  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  CUcontext previous_ = nullptr;
};

/// Loads every kernel of the library on the current device, so that no later launch has to.
void load_all_kernels(int device);

/// Tells `load_all_kernels` of the file that a kernel is in.
bool note_module(const void* anchor);

#ifdef __CUDACC__
namespace {
__global__ void module_anchor() {}
[[maybe_unused]] const bool kModuleIsNoted = note_module(reinterpret_cast<void*>(module_anchor));
}  // namespace
#endif

/// The addresses of a kernel's inputs. Take it as a `__grid_constant__` parameter.
struct Inputs {
  static constexpr int kInline = 64;

  const void* addresses[kInline];
  /// In device memory; null if they all fit above.
  const void* const* table;

  __device__ const void* operator[](int k) const {
    return table == nullptr ? addresses[k] : table[k];
  }
};

/// Builds `Inputs` for kernels that are launched on `stream` while it lives.
class InputTable {
 public:
  InputTable(const void* const* addresses, int count, cudaStream_t stream);
  ~InputTable();

  InputTable(const InputTable&) = delete;
  InputTable& operator=(const InputTable&) = delete;

  const Inputs& inputs() const { return inputs_; }

 private:
  Inputs inputs_{};
  cudaStream_t stream_;
};

/// The blocks that cover `count` units, at `per_thread` for each thread.
inline unsigned blocks_for(int64_t count, int per_thread) {
  return static_cast<unsigned>(divide_up(count, int64_t{kThreadsPerBlock} * per_thread));
}

}  // namespace narrowcast::cuda
