#pragma once

#include <cstdint>

#include "format/format.h"
#include "narrowcast/arithmetic.h"

namespace narrowcast {

/// Names the format of a block's scale, how it is rounded, and whether an outer scale lies over it.
enum class ScaleRule : uint8_t {
  kNone = NCAST_SCALE_NONE,
  kFloat32 = NCAST_SCALE_FLOAT32,
  kPowerOfTwoDown = NCAST_SCALE_E8M0_DOWN,
  kPowerOfTwoUp = NCAST_SCALE_E8M0_UP,
  kTwoLevel = NCAST_SCALE_TWO_LEVEL,
};

struct Shape {
  int64_t rows;
  int64_t columns;

  HOST_DEVICE constexpr int64_t count() const { return rows * columns; }
};

HOST_DEVICE constexpr int64_t divide_up(int64_t dividend, int64_t divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

/// How a matrix is stored as codes, with one scale for each block.
struct Scheme {
  Format code;
  ScaleRule rule;
  /// A side of 0 spans the matrix.
  Shape block;

  static constexpr Scheme plain(const Format& format) { return {format, ScaleRule::kNone, {0, 0}}; }

  HOST_DEVICE constexpr bool is_scaled() const { return rule != ScaleRule::kNone; }

  /// Whether one float32 for the whole matrix multiplies each block's scale.
  HOST_DEVICE constexpr bool has_outer_scale() const { return rule == ScaleRule::kTwoLevel; }

  /// The format of a block's scale, if there is one.
  HOST_DEVICE constexpr Format scale_format() const {
    if (rule == ScaleRule::kFloat32) return format_of<NCAST_FLOAT32>();
    if (rule == ScaleRule::kTwoLevel) return format_of<NCAST_FLOAT8_E4M3FN>();
    return format_of<NCAST_FLOAT8_E8M0FNU>();
  }

  HOST_DEVICE constexpr int scale_bytes() const {
    return is_scaled() ? scale_format().bits / 8 : 0;
  }

  /// A whole block of `matrix`; those at its edges may be smaller.
  HOST_DEVICE constexpr Shape block_in(Shape matrix) const {
    return {side(block.rows, matrix.rows), side(block.columns, matrix.columns)};
  }

  /// How many blocks, and so scales, `matrix` has each way.
  HOST_DEVICE constexpr Shape grid_in(Shape matrix) const {
    const Shape whole = block_in(matrix);
    return {divide_up(matrix.rows, whole.rows), divide_up(matrix.columns, whole.columns)};
  }

 private:
  HOST_DEVICE static constexpr int64_t side(int64_t wanted, int64_t extent) {
    if (extent == 0) return 1;
    return wanted == 0 || wanted > extent ? extent : wanted;
  }
};

}  // namespace narrowcast
