#pragma once

#include <cstdint>

#include "backend/load_store.h"
#include "backend/reduce_plan.h"
#include "format/compensated_sum.h"
#include "format/exact_sum.h"

/// `Method::kExactFloats` for one real value: what the vector paths do with those that they leave.
namespace narrowcast {

/// Stores the sum or average of value `i` at `output[at]`, through a long fixed-point number.
template <class Inputs>
HOST_DEVICE_CALL void store_long_sum(const ReducePlan& plan, const Inputs& inputs, int64_t i,
                                     void* output, int64_t at, int64_t index) {
  ExactSum sum;
  for (int k = 0; k < plan.input_count; ++k) sum.add(load_double(plan.input, inputs[k], i));
  store_exact(plan.output, output, at, sum.finish(plan.divisor()), index);
}

/// The same bits from `sum`, the compensated sum of those values, unless that does not tell.
template <class Inputs>
HOST_DEVICE void store_compensated(const ReducePlan& plan, const CompensatedSum& sum,
                                   const Inputs& inputs, int64_t i, void* output, int64_t at,
                                   int64_t index) {
  const double result = narrow(sum.divided_by(plan.divisor()), plan.narrowing());
  if (result != result) return store_long_sum(plan, inputs, i, output, at, index);
  store_double(plan.output, output, at, result, index);
}

/// The same bits again, several times as fast as the long way for all but rare values.
template <class Inputs>
HOST_DEVICE_CALL void store_true_sum(const ReducePlan& plan, const Inputs& inputs, int64_t i,
                                     void* output, int64_t at, int64_t index) {
  const Format input = plan.input;
  CompensatedSum sum{load_double(input, inputs[0], i), 0};
  for (int k = 1; k < plan.input_count; ++k) sum = sum.plus(load_double(input, inputs[k], i));
  store_compensated(plan, sum, inputs, i, output, at, index);
}

}  // namespace narrowcast
