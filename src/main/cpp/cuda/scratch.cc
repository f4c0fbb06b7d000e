#include "cuda/scratch.cuh"

#include <map>
#include <mutex>

#include "base/error.h"

namespace narrowcast::cuda {
namespace {

/// The default pool gives everything back at each wait, and taking it again outlasts a large sum.
cudaMemPool_t make_pool(int device) {
  // The first call may be one that is being captured.
  const RelaxedCapture relaxed;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
  uint64_t kept_bytes = 64 << 20;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
        "setting up a memory pool");
  return pool;
}

cudaMemPool_t current_pool() {
  int device = 0;
  check(cudaGetDevice(&device), "finding the current device");
  static auto* const pools = new std::map<int, cudaMemPool_t>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  cudaMemPool_t& pool = (*pools)[device];
  if (pool == nullptr) pool = make_pool(device);
  return pool;
}

}  // namespace

void* allocate_scratch(int64_t bytes, cudaStream_t stream) {
  void* data = nullptr;
  const cudaError_t result = cudaMallocFromPoolAsync(&data, bytes, current_pool(), stream);
  if (result != cudaSuccess)
    check(result, text("taking ", bytes, " bytes of working memory").c_str());
  return data;
}

}  // namespace narrowcast::cuda
