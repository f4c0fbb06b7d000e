#pragma once

#include "exec/cuda/launches.h"

/// Which calls can share one launch.
namespace narrowcast::cuda {

/// Whether the call is a `SmallCall`, where all ranks share windows.
bool is_small(collective::DeviceAlgorithm algorithm, const collective::Call& call);

/// The blocks of one launch go through its calls without waiting for each other, so calls whose
/// buffers overlap need launches of their own.
bool can_join(const std::vector<SmallCall>& launch, const collective::Call& call);

}  // namespace narrowcast::cuda
