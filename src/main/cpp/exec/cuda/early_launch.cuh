#pragma once

#include "cuda/support.cuh"
#include "exec/cuda/window.h"

/// From sm_90 on, a kernel can be launched while the one before it in its stream is still ending.
/// That hides a good part of a small call's time.
namespace narrowcast::cuda {

/// A kernel that may be launched early calls it before it touches global memory.
__device__ __forceinline__ void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// The next kernel may take all the room that is left, so call it only after the last wait for a
/// peer.
__device__ __forceinline__ void let_next_kernel_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class... Parameters>
void launch_kernel(void (*kernel)(Parameters...), int blocks, bool is_early, cudaStream_t stream,
                   const Parameters&... arguments) {
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t launch{dim3(blocks), dim3(kCollectiveThreads), 0, stream,
                                  &early,       is_early ? 1U : 0U};
  check(cudaLaunchKernelEx(&launch, kernel, arguments...), "launching a kernel");
}

}  // namespace narrowcast::cuda
