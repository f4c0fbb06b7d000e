#pragma once

#include <bitset>
#include <optional>

#include "nccl/call.h"

namespace narrowcast::nccl {

/// What the environment says when a communicator is created.
struct Settings {
  /// Throws NCAST_INVALID_ARGUMENT with the variable's name and its choices.
  static Settings from_environment();

  /// One setting serves a whole job, so a reduction that cannot use the accumulator, such as an
  /// int64 sum in float32 or an exact maximum, accumulates wide. The result points into `*this`.
  ncast_reduce_options reduction_for(int32_t type, int32_t op, int32_t device) const;

  bool falls_back(Operation operation) const { return fallback[static_cast<size_t>(operation)]; }

  int32_t accumulate = NCAST_ACCUMULATE_DEFAULT;
  int32_t accumulator_type = 0;
  std::optional<ncast_scheme> wire;
  std::bitset<kOperations.size()> fallback;
};

}  // namespace narrowcast::nccl
