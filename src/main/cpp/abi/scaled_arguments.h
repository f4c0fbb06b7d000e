#pragma once

#include <cstdint>

#include "abi/buffers.h"
#include "backend/scaled_plan.h"

/// Checks a matrix of codes against its scheme and its scales.
namespace narrowcast::abi {

struct Scaled {
  Buffer codes;
  Buffer scales;
  Buffer outer_scale;
  Scheme scheme;

  ScaledData data() const { return {codes.data, scales.data, outer_scale.data}; }
};

Shape read_shape(const Buffer& codes, int64_t columns);

/// The parts that a scheme lacks are empty buffers.
Scaled read_scaled(const ncast_scaled& given, int64_t columns, const char* role);

}  // namespace narrowcast::abi
