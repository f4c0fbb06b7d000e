#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/nccl_abi.h"
#include "format/format.h"
#include "narrowcast.h"
#include "nccl/config.h"

namespace narrowcast::nccl {

enum class Operation : uint8_t {
  kAllReduce,
  kReduce,
  kReduceScatter,
  kAllGather,
  kBroadcast,
  kGather,
  kScatter,
  kAllToAll,
  kSend,
  kReceive,
};

/// How much of a buffer a call has, in multiples of its count, and on which ranks.
enum class Extent : uint8_t { kNone, kOne, kOneOnRoot, kOnePerRank, kOnePerRankOnRoot };

struct OperationTraits {
  /// As NARROWCAST_NCCL_FALLBACK and the log spell it.
  const char* name;
  /// The C ABI's collective or, for a transfer, its direction.
  int32_t code;
  Extent input;
  Extent output;
};

inline constexpr std::array<OperationTraits, static_cast<size_t>(Operation::kReceive) + 1>
    kOperations = {{
        {"allreduce", NCAST_ALL_REDUCE, Extent::kOne, Extent::kOne},
        {"reduce", NCAST_REDUCE, Extent::kOne, Extent::kOneOnRoot},
        {"reducescatter", NCAST_REDUCE_SCATTER, Extent::kOnePerRank, Extent::kOne},
        {"allgather", NCAST_ALL_GATHER, Extent::kOne, Extent::kOnePerRank},
        {"broadcast", NCAST_BROADCAST, Extent::kOneOnRoot, Extent::kOne},
        {"gather", NCAST_GATHER, Extent::kOne, Extent::kOnePerRankOnRoot},
        {"scatter", NCAST_SCATTER, Extent::kOnePerRankOnRoot, Extent::kOne},
        {"alltoall", NCAST_ALL_TO_ALL, Extent::kOnePerRank, Extent::kOnePerRank},
        {"send", NCAST_SEND, Extent::kOne, Extent::kNone},
        {"recv", NCAST_RECEIVE, Extent::kNone, Extent::kOne},
    }};

/// A collective, a send or a receive, as NCCL's caller gave it.
struct Arguments {
  Operation operation;
  const void* input;
  void* output;
  size_t count;
  ncclDataType_t type;
  /// The root or the peer.
  int root_or_peer;
  cudaStream_t stream;
  ncclRedOp_t op = ncclSum;

  const OperationTraits& traits() const { return kOperations[static_cast<size_t>(operation)]; }
  bool is_reduction() const { return operation <= Operation::kReduceScatter; }
  bool is_transfer() const { return operation >= Operation::kSend; }
};

/// What a pre-multiplied sum multiplies this rank's input by.
struct PreMulScalar {
  const Format* format;
  /// Where to read it when the sum runs, or null for `value`.
  void* address;
  std::array<std::byte, 32> value;
};

/// Arguments that were checked, in the C ABI's terms. A buffer that this rank does not use has no
/// data.
struct Call : Arguments {
  ncast_buffer from;
  ncast_buffer to;
  int32_t device;
  int32_t reduction_op;
  std::optional<PreMulScalar> scalar;
  bool is_for_real_nccl;
  CallConfig config;
};

}  // namespace narrowcast::nccl
