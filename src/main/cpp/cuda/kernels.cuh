#pragma once

#include <cstdint>

#include "backend/backend.h"
#include "cuda/support.cuh"

/// The launchers behind the CUDA backend. The device is current, and there is at least one element.
namespace narrowcast::cuda {

void cast(const DeviceInfo& device, const CastPlan& plan, const void* input, void* output,
          int64_t count, const Execution& execution);

void reduce(const DeviceInfo& device, const ReducePlan& plan, const void* const* inputs,
            void* output, int64_t count, const Execution& execution);

void reduce_scaled(const DeviceInfo& device, const ScaledPlan& plan, const ScaledData* inputs,
                   ScaledData output, Shape shape, const Execution& execution);

}  // namespace narrowcast::cuda
