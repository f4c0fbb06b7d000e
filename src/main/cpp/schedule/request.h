#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backend/reduce_plan.h"
#include "format/scheme.h"
#include "narrowcast/collective.h"
#include "schedule/range.h"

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
  /// Each rank's count in an uneven allGather; what goes to each in an uneven allToAll; else null.
  const int64_t* counts = nullptr;
  /// What comes from each rank in an uneven allToAll, whose `count` is 0; else null.
  const int64_t* output_counts = nullptr;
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

  /// The elements of a reduction's flat input.
  int64_t reduced_count(int rank_count) const {
    return collective == Collective::kReduceScatter ? count * rank_count : count;
  }

  /// Those of them whose results a rank's output holds.
  Range output_window(int rank) const {
    if (collective == Collective::kReduceScatter) return {rank * count, (rank + 1) * count};
    return {0, collective != Collective::kReduce || root == rank ? count : 0};
  }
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

/// The sends and receives that make an uneven allToAll, each rank's in an order of its own.
std::vector<Transfer> transfers_of(const Request& request, int rank, int size);

}  // namespace narrowcast::collective
