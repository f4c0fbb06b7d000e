#pragma once

// The upcast, accumulate and downcast helpers of this target.
#ifdef NARROWCAST_PORTABLE
#include "cpu/target/portable_lanes.h"
#else
#include "cpu/target/simd_lanes.h"
#endif

namespace narrowcast::cpu::NARROWCAST_TARGET {

template <class Lanes>
struct LanesOf {
  using Type = Lanes;
};

/// Calls `body` with the `LanesOf` a format that `has_vector_path`.
template <class Body>
auto with_lanes(const Format& format, const Body& body) {
  switch (format.id) {
    case NCAST_FLOAT32:
      return body(LanesOf<Float32Lanes>());
    case NCAST_FLOAT16:
      return body(LanesOf<Float16Lanes>());
    case NCAST_BFLOAT16:
      return body(LanesOf<Bfloat16Lanes>());
    default:
      return body(LanesOf<Float8Lanes>());
  }
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
