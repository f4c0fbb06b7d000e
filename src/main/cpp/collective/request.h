#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backend/reduce_plan.h"
#include "backend/scaled_plan.h"
#include "narrowcast/collective.h"

namespace narrowcast::collective {

enum class Collective : uint8_t {
  kBarrier = NCAST_BARRIER,
  kAllReduce = NCAST_ALL_REDUCE,
  kReduce = NCAST_REDUCE,
  kReduceScatter = NCAST_REDUCE_SCATTER,
  kAllGather = NCAST_ALL_GATHER,
  kBroadcast = NCAST_BROADCAST,
  kGather = NCAST_GATHER,
  kScatter = NCAST_SCATTER,
  kAllToAll = NCAST_ALL_TO_ALL,
  /// Not a request: what the frames of a send are marked with.
  kTransfer,
};

constexpr bool is_reduction(Collective collective) {
  return collective >= Collective::kAllReduce && collective <= Collective::kReduceScatter;
}

constexpr bool has_root(Collective collective) {
  return collective == Collective::kReduce ||
         (collective >= Collective::kBroadcast && collective <= Collective::kScatter);
}

/// "allReduce" and so on.
const char* name_of(Collective collective);

/// One collective call, its buffers checked. narrowcast/collective.h gives their sizes.
struct Request {
  Collective collective = Collective::kBarrier;
  /// Null where this rank has none, and where `caller` pins the memory.
  const void* input = nullptr;
  void* output = nullptr;
  const Format* input_format = &kFormats[NCAST_UINT8];
  const Format* output_format = &kFormats[NCAST_UINT8];
  /// The c of that header. With `counts` it is their sum.
  int64_t count = 0;
  /// Each rank's count in an uneven allGather, else null.
  const int64_t* counts = nullptr;
  int root = 0;
  int device = NCAST_CPU;
  ncast_stream stream = nullptr;
  ReduceRequest reduction;
  std::optional<Scheme> wire;
  /// `count` float32 values of error feedback, or null.
  void* residual = nullptr;
  ncast_caller caller{};
  /// As it came through the C ABI, for a user's algorithm or selector; else null.
  const ncast_request* given = nullptr;
};

/// One send or receive of a group.
struct Transfer {
  bool is_send;
  int peer;
  void* data;
  int64_t count;
  const Format* format;
  int device;
};

/// The three kernels of a compressed wire.
struct WirePlan {
  ScaledPlan quantize;
  /// From every rank's codes to the result's codes.
  ScaledPlan fold;
  ScaledPlan dequantize;

  /// The elements that share a scale; 1 on a wire of plain values.
  int64_t block() const { return fold.input.is_scaled() ? fold.input.block.columns : 1; }
};

/// The arithmetic of a reduction over ranks, resolved so that algorithms never look at types.
struct Arithmetic {
  ReducePlan plain{};
  /// Replaces `plain` where the request has a wire.
  std::optional<WirePlan> wire;
};

/// Throws NCAST_UNSUPPORTED for a reduction that does not exist.
Arithmetic plan_arithmetic(const Request& request, int rank_count);

}  // namespace narrowcast::collective
