#pragma once

// The upcast, accumulate and downcast helpers of this target.
#ifdef NARROWCAST_PORTABLE
#include "cpu/target/portable_lanes.h"
#else
#include "cpu/target/float8_sum.h"
#include "cpu/target/simd_lanes.h"
#endif
