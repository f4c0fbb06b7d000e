#pragma once

#include <cstdint>

#include "backend/reduce_plan.h"
#include "format/key_order.h"

namespace narrowcast {

/// How the values along one tensor are accumulated.
enum class FoldMethod : uint8_t {
  kFloat32,  ///< Short runs of floats are summed in float32, and their sums in float64.
  kFloat64,
  kExtended,  ///< A sum in float80 or float128, on the CPU.
  kIntegers,
  kExact,
  kExtreme,   ///< The minimum or the maximum.
  kLocation,  ///< Where that is.
  kDot,
  kNorm,
};

/// A checked fold or scan. Plain data, so that a GPU kernel can take it by value.
///
/// Its formats are real: complex data is `parts` = 2 real elements for each one counted.
struct FoldPlan {
  Format input;
  Format right;  ///< A dot product's other input.
  Format accumulator;
  Encoding output;
  Operator op;
  FoldMethod method;
  uint8_t parts;
  bool wraps;  ///< Whether an integer result wraps around in its 64-bit accumulator.
  KeyOrder order;
};

/// Consecutive ranges of an input.
struct Segments {
  /// `count + 1` int64 values on the input's device, or null for equal rows.
  const void* offsets;
  int64_t count;
  int64_t longest;
  int64_t last_end;

  HOST_DEVICE int64_t begin(int64_t segment) const {
    return offsets == nullptr ? segment * longest : load<int64_t>(offsets, segment);
  }
  HOST_DEVICE int64_t end(int64_t segment) const { return begin(segment + 1); }
};

struct FoldJob {
  FoldPlan plan;
  const void* input;
  const void* right;
  void* output;
  Segments segments;
  int64_t first_index;
};

/// Its method is `kFloat32`, `kFloat64` or `kIntegers`.
struct ScanJob {
  FoldPlan plan;
  const void* input;
  void* output;
  int64_t count;
  bool exclusive;
  int64_t first_index;
};

/// Throws NCAST_UNSUPPORTED unless `format` is real and has 8 to 64 bits. `work` is "a sort".
void require_plain_real(const Format& format, const char* work);

FoldPlan plan_fold(const Format& input, const Format& output, const ReduceRequest& request,
                   int device);
FoldPlan plan_location(const Format& input, Operator op);
FoldPlan plan_dot(const Format& left, const Format& right, const Format& output);
FoldPlan plan_norm(const Format& input, const Format& output);
FoldPlan plan_scan(const Format& input, const Format& output, const ReduceRequest& request,
                   int device);

}  // namespace narrowcast
