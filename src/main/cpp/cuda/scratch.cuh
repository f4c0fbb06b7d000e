#pragma once

#include <cstdint>

#include "cuda/support.cuh"

namespace narrowcast::cuda {

/// Takes memory on the current device, in stream order, from a pool that keeps a little at hand.
void* allocate_scratch(int64_t bytes, cudaStream_t stream);

/// Uncleared working memory for the kernels that are launched on `stream` while it lives.
template <class T>
class Scratch {
 public:
  Scratch(int64_t count, cudaStream_t stream)
      : stream_(stream),
        data_(count == 0 ? nullptr : static_cast<T*>(allocate_scratch(count * sizeof(T), stream))) {
  }

  ~Scratch() {
    if (data_ != nullptr) cudaFreeAsync(data_, stream_);
  }

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return data_; }

 private:
  cudaStream_t stream_;
  T* data_;
};

}  // namespace narrowcast::cuda
