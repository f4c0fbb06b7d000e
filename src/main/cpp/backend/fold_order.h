#pragma once

#include <cstdint>

#include "backend/fold_plan.h"

/// The order of a float sum, product, dot product or norm along a tensor, which every CPU target
/// and the GPU follow.
///
/// A segment is cut into chunks and each chunk into blocks, counted from the segment's start. In a
/// block, element i goes to lane i modulo the number of lanes, and then the upper half of the lanes
/// is merged into the lower until one is left. A chunk merges its blocks from first to last, and
/// the segment its chunks.
namespace narrowcast::fold_order {

constexpr int64_t kChunk = 1 << 18;

/// For `FoldMethod::kFloat32`. The lanes add in float32, and are merged in float64. If that is not
/// finite, float32 may have overflowed, so the block is summed again as a chunk of float64 blocks.
constexpr int kFloatBlock = 4096;
constexpr int kFloatLanes = 64;

/// For all the other methods.
constexpr int kDoubleBlock = 512;
constexpr int kDoubleLanes = 16;

/// Such rows are simply added from left to right in float64, as lanes would cost more than that.
inline bool is_sum_of_short_rows(const FoldJob& job) {
  constexpr int64_t kShortRow = 64;
  const FoldPlan& plan = job.plan;
  const Segments& rows = job.segments;
  return (plan.method == FoldMethod::kFloat32 || plan.method == FoldMethod::kFloat64) &&
         is_additive(plan.op) && plan.parts == 1 && rows.offsets == nullptr && rows.longest != 0 &&
         rows.longest <= kShortRow;
}

}  // namespace narrowcast::fold_order
