#pragma once

#include "nccl/call.h"
#include "nccl/scratch.h"

namespace narrowcast::nccl {

/// The input of a pre-multiplied sum, times its scalar. Narrow floats give float32, which holds
/// their products, so that the sum still rounds to the narrow type only once.
///
/// On a GPU all of it is in stream order, and the device must be the calling thread's.
class PreMulInput {
 public:
  PreMulInput(const ncast_buffer& input, const PreMulScalar& scalar, cudaStream_t stream);

  const ncast_buffer& buffer() const { return product_.buffer(); }

 private:
  Scratch product_;
};

}  // namespace narrowcast::nccl
