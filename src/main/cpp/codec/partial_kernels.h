#pragma once

#include "codec/arithmetic.h"
#include "codec/frame.h"

namespace narrowcast::collective {

/// What a codec does with partial results on one device. The CPU's frames are as short as their
/// values allow (`partial.h`), and a GPU's have a size that the host knows (`fixed_partial.h`).
class PartialKernels {
 public:
  /// No frame of `count` elements is larger.
  virtual int64_t frame_bytes(const PartialPlan& plan, int64_t count) const = 0;

  /// Writes the result of any mix of inputs and partial results. `first_index` is the position of
  /// the first element in the whole call.
  virtual void finish(const PartialPlan& plan, Frames sources, int64_t count, void* output,
                      int64_t first_index) = 0;

  virtual void scale(float* values, int64_t count, float factor) = 0;

  /// Memory for one step's sources as float32. It lasts until the next step.
  virtual std::byte* room(int64_t bytes) = 0;

 protected:
  ~PartialKernels() = default;
};

}  // namespace narrowcast::collective
