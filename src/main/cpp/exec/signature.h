#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "net/link.h"
#include "schedule/request.h"

namespace narrowcast::collective {

/// All that ranks must agree on in one call. Every frame carries it, so checking costs no step.
struct Signature {
  enum Flag : uint8_t { kOnGpu = 1, kHasResidual = 2, kUnevenShares = 4 };

  /// The `algorithm` of a call that a user's algorithm runs.
  static constexpr uint8_t kUsersAlgorithm = 0xFF;

  int64_t count;
  /// Which of the communicator's collectives this is, from 1; it wraps. Ranks do not compare
  /// it for transfers.
  uint32_t number;
  /// A hash of what has no field: the uneven counts, or a stochastic seed and first index.
  /// A user's algorithm puts the hash of its name in the upper half.
  uint32_t details;
  uint32_t wire_block;
  /// A transfer's receiver.
  uint16_t root;
  Collective collective;
  uint8_t input_type;
  uint8_t output_type;
  Operator op;
  uint8_t accumulator;
  /// The rounding in the low half, and the overflow rule in the high.
  uint8_t cast;
  uint8_t wire_type;
  ScaleRule wire_rule;
  /// A built-in algorithm's place in the table, or `kUsersAlgorithm`.
  uint8_t algorithm;
  uint8_t flags;

  /// Leaves `number` and `algorithm` to the caller.
  static Signature of(const Request& request, int rank_count, bool hosts_may_quantize = false);
  static Signature of(const Transfer& transfer, int rank);

  /// A user's algorithm goes by its name, since each rank's table may hold it in another place.
  void set_users_algorithm(const std::string& name);

  bool has(Flag flag) const { return (flags & flag) != 0; }

  net::Tag tag() const { return bit_cast<net::Tag>(*this); }

  /// The call as `rank` made it: "allReduce #3 of 1024 float32 (sum in float32)".
  std::string describe(int rank) const;
};

/// Shows both calls. `algorithms` are the names in this rank's table.
std::string describe_disagreement(int rank, const Signature& call, int peer,
                                  const Signature& peer_call,
                                  const std::vector<std::string>& algorithms);

}  // namespace narrowcast::collective
