#include "backend/elementwise_plan.h"

#include <cfloat>
#include <cmath>

namespace narrowcast {
namespace {

/// The bits of the largest result, if the inputs are integers and the scale is a whole number.
double result_bits(const ElementwiseJob& job) {
  const double left = job.left_format.bits + std::log2(greater(std::abs(job.scale), 1.0));
  if (job.right == nullptr) return left;
  const double right = job.right_format.bits;
  return job.op == Operator::kSum ? greater(left, right) + 1 : left + right;
}

}  // namespace

Arithmetic choose_arithmetic(const ElementwiseJob& job) {
  const double size = std::abs(job.scale);
  if (!job.left_format.is_float() && !job.right_format.is_float() && size == std::floor(size)) {
    const double bits = result_bits(job);
    const bool fits = size < 0x1p62 && (job.op == Operator::kSum || size <= 1);
    return bits > DBL_MANT_DIG && fits ? Arithmetic::kExactIntegers : Arithmetic::kFloat64;
  }
  const bool float32_serves = has_vector_path(job.left_format) &&
                              has_vector_path(job.right_format) && has_vector_path(job.encoding) &&
                              (size == 0 || (size >= FLT_MIN && size <= FLT_MAX));
  return float32_serves ? Arithmetic::kFloat32 : Arithmetic::kFloat64;
}

}  // namespace narrowcast
