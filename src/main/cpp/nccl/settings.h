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
  /// int64 sum in float32 or an exact maximum, accumulates wide. `summed_type` differs from the
  /// call's if that was widened to be multiplied. The result points into `*this`.
  ncast_reduce_options reduction_for(const Call& call, int32_t summed_type) const;

  bool falls_back(Operation operation) const { return fallback[static_cast<size_t>(operation)]; }

  int32_t accumulate = NCAST_ACCUMULATE_DEFAULT;
  int32_t accumulator_type = 0;
  std::optional<ncast_scheme> wire;
  std::bitset<kOperations.size()> fallback;
  /// Whether the program wants real NCCL's device API before it registers a window.
  bool wants_device_api = false;
};

}  // namespace narrowcast::nccl
