#pragma once

#include <algorithm>

#include "base/error.h"
#include "cuda/scratch.cuh"

namespace narrowcast::cuda {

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
  InputTable(const void* const* addresses, int count, cudaStream_t stream)
      : table_(count > Inputs::kInline ? count : 0, stream) {
    inputs_.table = table_.data();
    if (inputs_.table == nullptr) {
      std::copy_n(addresses, count, inputs_.addresses);
      return;
    }
    refuse_capture(stream, text("a reduction of more than ", Inputs::kInline, " inputs").c_str());
    queue_copy(addresses, table_.data(), count * sizeof *addresses, stream);
  }

  const Inputs& inputs() const { return inputs_; }

 private:
  Scratch<const void*> table_;
  Inputs inputs_{};
};

}  // namespace narrowcast::cuda
