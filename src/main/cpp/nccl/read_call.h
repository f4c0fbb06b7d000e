#pragma once

#include <optional>

#include "nccl/comm.h"

namespace narrowcast::nccl {

/// Checks a call's arguments and decides who runs it. Returns nothing for a call of no elements,
/// which NCCL's peers do not wait for.
std::optional<Call> read_call(const Arguments& arguments, const ncclCollConfig_t* config,
                              const Comm& comm);

}  // namespace narrowcast::nccl
