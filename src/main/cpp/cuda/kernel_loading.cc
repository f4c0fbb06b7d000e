#include <mutex>
#include <set>
#include <vector>

#include "base/error.h"
#include "cuda/support.cuh"

namespace narrowcast::cuda {
namespace {

std::vector<const void*>& anchors() {
  static auto* const all = new std::vector<const void*>;
  return *all;
}

template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const CUresult result = reinterpret_cast<Function*>(driver_function(name))(arguments...);
  if (result != CUDA_SUCCESS) {
    fail(NCAST_DEVICE_FAILED, "loading the kernels failed: ", name, " returned ", int{result});
  }
}

/// Returns the most stack that one of the module's kernels needs.
size_t load_module_of(const void* anchor) {
  cudaFunction_t first = nullptr;
  check(cudaGetFuncBySymbol(&first, anchor), "loading the kernels");
  CUmodule module = nullptr;
  call_driver<decltype(cuFuncGetModule)>("cuFuncGetModule", &module, first);
  unsigned count = 0;
  call_driver<decltype(cuModuleGetFunctionCount)>("cuModuleGetFunctionCount", &count, module);
  std::vector<CUfunction> kernels(count);
  call_driver<decltype(cuModuleEnumerateFunctions)>("cuModuleEnumerateFunctions", kernels.data(),
                                                    count, module);
  int most = 0;
  for (CUfunction kernel : kernels) {
    call_driver<decltype(cuFuncLoad)>("cuFuncLoad", kernel);
    int stack = 0;
    call_driver<decltype(cuFuncGetAttribute)>("cuFuncGetAttribute", &stack,
                                              CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel);
    most = greater(most, stack);
  }
  return most;
}

}  // namespace

bool note_module(const void* anchor) {
  anchors().push_back(anchor);
  return true;
}

void load_all_kernels(int device) {
  static std::mutex mutex;
  static auto* const loaded = new std::set<int>;
  const std::lock_guard lock(mutex);
  if (loaded->count(device) != 0) return;
  size_t needed = 0;
  for (const void* anchor : anchors()) needed = greater(needed, load_module_of(anchor));
  // A launch that has to grow the stacks waits for the device, too.
  size_t stack = 0;
  check(cudaDeviceGetLimit(&stack, cudaLimitStackSize), "reading the stack size");
  if (stack < needed) check(cudaDeviceSetLimit(cudaLimitStackSize, needed), "growing the stacks");
  loaded->insert(device);
}

}  // namespace narrowcast::cuda
