#pragma once

#include <cstdint>
#include <limits>

#include "backend/reduce_plan.h"
#include "format/scheme.h"

namespace narrowcast {

/// Where a scaled matrix lies. `scales` is unused for plain values.
struct ScaledData {
  void* codes;
  void* scales;
  /// One float32, if the scheme has it.
  void* outer_scale = nullptr;
};

/// A checked dequantize, fold and quantize. Plain data, so that a GPU kernel can take it by value.
///
/// With one input and a plain side (`Scheme::plain`) it is a quantize or a dequantize.
struct ScaledPlan {
  Scheme input;
  Scheme output;
  /// How a float32 result, divided by its scale if it has one, becomes a code.
  Encoding encoding;
  Operator op;
  int32_t input_count;
  /// For plain inputs and a plain output: a result of greater magnitude is encoded as infinity is,
  /// even if its rounding would bring it back into range.
  float overflow_limit = std::numeric_limits<float>::infinity();
  /// The `magnitude_key` from which an output's outer scale follows, or 0 to measure the result.
  uint32_t whole_amax = 0;

  bool has_overflow_limit() const {
    return overflow_limit < std::numeric_limits<float>::infinity();
  }
};

/// Throws NCAST_UNSUPPORTED unless both schemes exist and the request can be met in float32.
ScaledPlan plan_scaled(const Scheme& input, const Scheme& output, int input_count,
                       const ReduceRequest& request, int device);

/// Returns the plan that writes a wire's codes. Unless `cast` asks to saturate, a value beyond the
/// range of a plain output becomes infinity or NaN. Throws NCAST_UNSUPPORTED if it has neither.
ScaledPlan with_visible_overflow(ScaledPlan plan, const CastRequest& cast);

/// Where blocks follow one another in memory, makes `shape` one long row, which kernels go through
/// fastest. Returns the plan that gives the same bytes for the shape as it then stands.
ScaledPlan flatten_if_possible(const ScaledPlan& plan, Shape& shape);

}  // namespace narrowcast
