#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collective/request.h"
#include "transport/link.h"

namespace narrowcast::collective {

/// All that ranks must agree on in one call. Every frame carries it, so checking costs no step.
struct Signature {
  int64_t count;
  /// Which of the communicator's collectives this is, from 1; it wraps. Transfers have 0.
  uint32_t number;
  /// A hash of what has no field: the uneven counts, or a stochastic seed and first index.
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
  /// Its place in the table of algorithms.
  uint8_t algorithm;
  uint8_t is_on_gpu;

  /// Leaves `number` and `algorithm` to the caller.
  static Signature of(const Request& request, int rank_count);
  static Signature of(const Transfer& transfer, int rank);

  transport::Tag tag() const { return bit_cast<transport::Tag>(*this); }

  /// The call as `rank` made it: "allReduce #3 of 1024 float32 (sum in float32)".
  std::string describe(int rank) const;
};

/// Shows both calls. `algorithms` are the names in this rank's table.
std::string describe_disagreement(int rank, const Signature& call, int peer,
                                  const Signature& peer_call,
                                  const std::vector<std::string>& algorithms);

}  // namespace narrowcast::collective
