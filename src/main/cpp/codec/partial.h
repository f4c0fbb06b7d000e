#pragma once

#include "base/byte_buffer.h"
#include "codec/arithmetic.h"
#include "codec/partial_kernels.h"

/// Combines any mix of inputs and partial results, on the CPU. A frame that is not partial holds
/// elements of the plan's input type. A partial one that is malformed makes these throw.
///
/// A true sum's partial frame loses nothing. For each block of 512 values it has a byte of flags,
/// their `CompensatedSum`s in the packing of `cpu/target/packed_terms.h`, and a list of terms for
/// the rare values that two float64 numbers cannot hold.
namespace narrowcast::collective {

/// No partial frame of `count` elements is larger.
int64_t greatest_partial_bytes(const PartialPlan& plan, int64_t count);

void merge_partials(const PartialPlan& plan, Frames sources, int64_t count, ByteBuffer& partial);

/// Writes the result. `first_index` is the position of the first element in the whole call.
void finish_partials(const PartialPlan& plan, Frames sources, int64_t count, void* output,
                     int64_t first_index);

class CpuPartials final : public PartialKernels {
 public:
  int64_t frame_bytes(const PartialPlan& plan, int64_t count) const override {
    return greatest_partial_bytes(plan, count);
  }

  void finish(const PartialPlan& plan, Frames sources, int64_t count, void* output,
              int64_t first_index) override {
    finish_partials(plan, sources, count, output, first_index);
  }

  void scale(float* values, int64_t count, float factor) override;
  std::byte* room(int64_t bytes) override { return room_.resize(bytes); }

 private:
  ByteBuffer room_;
};

}  // namespace narrowcast::collective
