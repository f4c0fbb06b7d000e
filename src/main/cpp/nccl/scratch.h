#pragma once

#include <cstddef>
#include <new>

#include "format/format.h"
#include "narrowcast.h"
#include "nccl/driver.h"

namespace narrowcast::nccl {

/// Memory for one call. On a GPU, which must be the calling thread's, it comes and goes in stream
/// order, so a graph can capture it.
class Scratch {
 public:
  Scratch(int64_t count, int32_t type, int32_t device, cudaStream_t stream)
      : buffer_{nullptr, count, type, device}, stream_(stream) {
    const size_t bytes = kFormats[type].bytes_for(count);
    buffer_.data = device == NCAST_CPU ? operator new(bytes) : driver::allocate(bytes, stream);
  }

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  ~Scratch() {
    if (buffer_.device == NCAST_CPU) {
      operator delete(buffer_.data);
    } else {
      driver::release(buffer_.data, stream_);
    }
  }

  const ncast_buffer& buffer() const { return buffer_; }

 private:
  ncast_buffer buffer_;
  cudaStream_t stream_;
};

}  // namespace narrowcast::nccl
