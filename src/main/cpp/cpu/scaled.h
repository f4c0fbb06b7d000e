#pragma once

#include "backend/backend.h"

namespace narrowcast::cpu {

void reduce_scaled(const ScaledPlan& plan, const ScaledData* inputs, ScaledData output, Shape shape,
                   const Execution& execution);

}  // namespace narrowcast::cpu
