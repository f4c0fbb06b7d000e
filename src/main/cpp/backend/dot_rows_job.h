#pragma once

#include <cstdint>

#include "backend/scaled_plan.h"
#include "format/encoding.h"
#include "format/scale.h"
#include "format/two_level_scale.h"

namespace narrowcast {

/// The dot product of a query with each row of a matrix. Plain data, so that a GPU kernel can take
/// it by value.
struct DotRowsJob {
  Scheme scheme;
  Shape shape;
  ScaledData matrix;
  Format query_format;
  const void* query;
  Encoding encoding;
  void* scores;
  Shape block = scheme.block_in(shape);
  int64_t blocks_across = scheme.grid_in(shape).columns;

  /// One scale for a whole row multiplies its sum.
  HOST_DEVICE bool has_row_scales() const { return scheme.is_scaled() && blocks_across == 1; }
  HOST_DEVICE bool has_block_scales() const { return scheme.is_scaled() && blocks_across > 1; }

  HOST_DEVICE int64_t row_bytes() const { return scheme.code.bytes_for(shape.columns); }

  HOST_DEVICE const char* codes_of(int64_t row) const {
    return static_cast<const char*>(matrix.codes) + row * row_bytes();
  }

  /// The index of the scale of a row's first block.
  HOST_DEVICE int64_t first_scale(int64_t row) const {
    return (block.rows == 1 ? row : row / block.rows) * blocks_across;
  }

  HOST_DEVICE float outer_scale() const {
    return scheme.has_outer_scale() ? load<float>(matrix.outer_scale, 0) : 1;
  }

  HOST_DEVICE float scale(int64_t index) const {
    return value_of(Scaler(scheme).load_stored(matrix.scales, index), outer_scale());
  }

  HOST_DEVICE float value_of(uint32_t stored_scale, float outer) const {
    if (scheme.has_outer_scale()) return TwoLevelScaler(outer).value_of(stored_scale);
    return Scaler(scheme).value_of(stored_scale);
  }
};

}  // namespace narrowcast
