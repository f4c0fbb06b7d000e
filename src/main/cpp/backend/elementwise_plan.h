#pragma once

#include <cstdint>

#include "backend/cast_plan.h"
#include "backend/element.h"

namespace narrowcast {

enum class Arithmetic : uint8_t { kFloat32, kFloat64, kExactIntegers };

/// `(scale * left) op right`, or `scale * left`. Plain data, for a GPU kernel to take by value.
struct ElementwiseJob {
  double scale;
  Format left_format;
  const void* left;
  Operator op;
  Format right_format;
  const void* right;  ///< Null if there is none.
  Encoding encoding;
  void* output;
  int64_t count;
  int64_t first_index;
  Arithmetic arithmetic;
};

/// The cheapest arithmetic that suits the rest of the job.
Arithmetic choose_arithmetic(const ElementwiseJob& job);

/// Element `i` of a job of `Arithmetic::kExactIntegers`.
HOST_DEVICE void combine_integers(const ElementwiseJob& job, int64_t i) {
  const auto integer = [i](const Format& format, const void* data) {
    return element_detail::widen_integer(format, load_bits(format, data, i));
  };
  const Int128 left = static_cast<int64_t>(job.scale) * integer(job.left_format, job.left);
  Exact result = Exact::of(left);
  if (job.right != nullptr) {
    const Int128 right = integer(job.right_format, job.right);
    // The product of two uint64 values needs all 128 bits for its magnitude.
    const Uint128 product = result.significand * Exact::of(right).significand;
    result = job.op == Operator::kSum
                 ? Exact::of(left + right)
                 : Exact::of(product != 0 && (left < 0) != (right < 0), product);
  }
  store_exact(job.encoding, job.output, i, result, job.first_index + i);
}

}  // namespace narrowcast
