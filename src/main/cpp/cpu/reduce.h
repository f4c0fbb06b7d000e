#pragma once

#include <cstdint>

#include "backend/backend.h"

namespace narrowcast::cpu {

void reduce(const ReducePlan& plan, const void* const* inputs, void* output, int64_t count,
            const Execution& execution);

}  // namespace narrowcast::cpu
