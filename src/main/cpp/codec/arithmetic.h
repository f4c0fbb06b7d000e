#pragma once

#include <optional>

#include "backend/reduce_plan.h"
#include "backend/scaled_plan.h"
#include "schedule/selector.h"

namespace narrowcast::collective {

/// A reduction whose inputs may be combined in any grouping.
struct PartialPlan {
  /// Takes inputs to the result. Its `input_count` stands for any number of them.
  ReducePlan finish;
  /// Takes inputs to a value of their own type that can stand for them all, as their maximum can.
  /// Without it, the reduction is a true sum.
  std::optional<ReducePlan> merge;
  int32_t divisor;
  /// For a true sum, what plans it for fewer inputs.
  ReduceRequest request = {};
  /// Packing a true sum saves bytes and costs time.
  bool packs = true;
};

/// The kernels of a lossy wire.
struct WirePlan {
  ScaledPlan quantize;
  /// From every rank's codes to the result's codes.
  ScaledPlan fold;
  ScaledPlan dequantize;
  /// Between float32 and the call's own types.
  CastPlan from_input;
  CastPlan to_output;
  CastPlan from_output;

  /// Where hosts take the place of ranks: from this host's inputs to float32, and from all hosts'
  /// values to float32.
  std::optional<PartialPlan> within_host;
  std::optional<PartialPlan> among_hosts;
  const Topology* topology = nullptr;

  /// What a rank's host divides its sum by, to keep an average in the wire's range. It is a power
  /// of two, and so rounds nothing.
  int host_divisor(int rank) const { return divisor_for(topology->host_sizes[rank]); }
  int largest_host_divisor() const { return divisor_for(topology->largest_host); }
  int divisor_for(int ranks) const {
    return fold.op == Operator::kAvg ? 1 << highest_bit(uint64_t(2 * ranks - 1)) : 1;
  }

  const Scheme& scheme() const { return fold.input; }

  /// The elements that share a scale; 1 on a wire of plain values.
  int64_t block() const { return scheme().is_scaled() ? scheme().block.columns : 1; }
};

/// The arithmetic of a reduction over ranks, resolved so that schedules never look at types.
struct Arithmetic {
  /// From all ranks' inputs, in rank order.
  ReducePlan plain{};
  /// The same bits by way of partial results, if that is possible.
  std::optional<PartialPlan> partial;
  /// Replaces both where the request has a wire.
  std::optional<WirePlan> wire;
  Combining combining;
};

/// Throws NCAST_UNSUPPORTED for a reduction that does not exist.
Arithmetic plan_arithmetic(const Request& request, const Topology& topology, int rank);

}  // namespace narrowcast::collective
