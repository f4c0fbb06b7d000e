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

/// The addresses travel as kernels' parameters, which a graph keeps. A copy that was captured would
/// read the host's array when it is long gone.
void fill_table(const void* const* addresses, int count, const void** table, cudaStream_t stream);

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
    fill_table(addresses, count, table_.data(), stream);
  }

  const Inputs& inputs() const { return inputs_; }

 private:
  Scratch<const void*> table_;
  Inputs inputs_{};
};

}  // namespace narrowcast::cuda
