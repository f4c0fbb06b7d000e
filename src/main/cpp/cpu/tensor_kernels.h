#pragma once

#include <cstdint>

#include "backend/dot_rows_job.h"
#include "backend/elementwise_plan.h"
#include "cpu/kernels.h"
#include "format/key_order.h"
#include "format/operator.h"

namespace narrowcast::cpu {

/// Elements that are needed soon. A loop that only computes asks for them as it goes.
struct Upcoming {
  const void* data;
  int64_t element_bytes;

  HOST_DEVICE void prefetch(int64_t i) const {
    __builtin_prefetch(static_cast<const char*>(data) + i * element_bytes);
  }
};

/// A row's products go to so many float32 lanes, which are added up after each piece of it.
constexpr int64_t kDotLanes = 64;
constexpr int64_t kDotPiece = 64 * kDotLanes;
/// The fewest columns that `TensorKernels::dot_rows` takes in a block.
constexpr int64_t kShortestDotBlock = kDotLanes / 2;

/// The loops along one tensor that are compiled once for each instruction set. Each fixes its own
/// order of operations, whatever the vectors' width, so all give the same bits.
struct TensorKernels {
  /// Adds up a format that `has_vector_path`: in float32 within 64 lanes, in float64 across them.
  double (*sum_floats)(const Format& format, const void* input, int64_t count);
  /// The sum or the product, in 16 lanes.
  double (*fold_doubles)(Operator op, const double* values, int64_t count);
  /// The sum of the products of float32 or float64 values, in those same lanes.
  double (*dot)(const Format& format, const void* left, const void* right, int64_t count);
  /// Adds up such sums for whole blocks of a format that `has_vector_path`. Null with no vectors.
  double (*sum_products)(const Format& format, const void* left, const void* right, int64_t blocks);

  /// Does as much of a job's range as is whole groups, and returns where that ends. The job has
  /// float32 arithmetic, and one format with a vector path throughout. Null with no vectors.
  int64_t (*combine_floats)(const ElementwiseJob& job, int64_t begin, int64_t end);

  /// Writes the sums of `count` rows, with no row's scale applied. The query is float32, the codes
  /// are int8 or have a vector path, and the length of any block scales' block is a power of two.
  void (*dot_rows)(const DotRowsJob& job, int64_t first_row, int64_t count, double* sums);

  /// These two take bool and the integers. The count is under 2^31.
  Int128 (*sum_integers)(const Format& format, const void* input, int64_t count);
  void (*widen_integers)(const Format& format, const void* input, void* output, int64_t count);

  /// Replaces values, a multiple of 8, with their running sum from `start`. Returns their own sum.
  float (*scan_floats)(float* values, int64_t count, float start, Upcoming input, Upcoming output);

  uint64_t (*greatest_extremity)(const KeyOrder& order, const void* codes, int64_t count);
  void (*stable_keys)(const KeyOrder& order, const void* codes, void* keys, int64_t count);
};

/// The table for the instruction set of `kernels()`.
inline const TensorKernels& tensor_kernels() { return *kernels().tensors; }

}  // namespace narrowcast::cpu
