#pragma once

#include <cstdint>

#include "format/format.h"
#include "narrowcast/arithmetic.h"

namespace narrowcast {

enum class ScaleRule : uint8_t {
  kNone = NCAST_SCALE_NONE,
  kFloat32 = NCAST_SCALE_FLOAT32,
  kPowerOfTwoDown = NCAST_SCALE_E8M0_DOWN,
  kPowerOfTwoUp = NCAST_SCALE_E8M0_UP,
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

  /// The bytes of one scale: a float32, an e8m0fnu or nothing.
  HOST_DEVICE constexpr int scale_bytes() const {
    if (!is_scaled()) return 0;
    return rule == ScaleRule::kFloat32 ? 4 : 1;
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
