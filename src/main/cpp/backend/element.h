#pragma once

#include <cstdint>

#include "backend/cast_plan.h"
#include "backend/exact_element.h"
#include "backend/load_store.h"
#include "backend/reduce_plan.h"

/// Casts and reductions of one element, for any plan. Both backends use these for whatever has no
/// vector path. `i` counts elements; `first_index` is the position of element 0 in the whole call.
namespace narrowcast {

HOST_DEVICE void cast_element(const CastPlan& plan, const void* input, void* output, int64_t i,
                              int64_t first_index) {
  for (int part = 0; part < plan.output_parts; ++part) {
    const int64_t from = i * plan.input_parts + part;
    const int64_t to = i * plan.output_parts + part;
    const int64_t index = first_index * plan.output_parts + to;
    if (part >= plan.input_parts) {
      store_bits(plan.output.format, output, to, 0);
    } else if (plan.input.is_float() && plan.input.bits <= 64) {
      store_double(plan.output, output, to, load_double(plan.input, input, from), index);
    } else {
      store_exact(plan.output, output, to, load_exact(plan.input, input, from), index);
    }
  }
}

namespace element_detail {

/// `a op b` as a float accumulator of at most 64 bits computes it.
HOST_DEVICE_CALL double step(const Encoding& accumulator, Operator op, double a, double b,
                             int64_t index) {
  const Format& format = accumulator.format;
  if (format.id == NCAST_FLOAT64) return combine(op, a, b);
  if (format.id == NCAST_FLOAT32) return static_cast<float>(combine(op, a, b));
  Uint128 code = 0;
  store_double(accumulator, &code, 0, is_additive(op) ? add_to_odd(a, b) : combine(op, a, b),
               index);
  return NarrowCodec(format).decode(static_cast<uint32_t>(code));
}

template <class Inputs>
HOST_DEVICE void fold_floats(const ReducePlan& plan, const Inputs& inputs, void* output, int64_t i,
                             int64_t index) {
  double result = load_double(plan.input, inputs[0], i);
  for (int k = 1; k < plan.input_count; ++k) {
    result = step(plan.accumulator, plan.op, result, load_double(plan.input, inputs[k], i),
                  Noise::index_at_step(index, k));
  }
  if (plan.op == Operator::kAvg) {
    result = plan.accumulator.format.id == NCAST_FLOAT64
                 ? result / plan.input_count
                 : static_cast<float>(result) / static_cast<float>(plan.input_count);
  }
  store_double(plan.output, output, i, result, index);
}

/// `i` and `index` are those of the real part.
template <class Inputs>
HOST_DEVICE void multiply_complex(const ReducePlan& plan, const Inputs& inputs, void* output,
                                  int64_t i, int64_t index) {
  double a = load_double(plan.input, inputs[0], i);
  double b = load_double(plan.input, inputs[0], i + 1);
  for (int k = 1; k < plan.input_count; ++k) {
    const double c = load_double(plan.input, inputs[k], i);
    const double d = load_double(plan.input, inputs[k], i + 1);
    const auto sum_of_products = [&](double left, double right, double sign, int64_t at) {
      const Encoding& wide = plan.accumulator;
      return step(wide, Operator::kSum,
                  step(wide, Operator::kProd, a, left, Noise::index_at_step(at, 3 * k - 2)),
                  sign * step(wide, Operator::kProd, b, right, Noise::index_at_step(at, 3 * k - 1)),
                  Noise::index_at_step(at, 3 * k));
    };
    const double real = sum_of_products(c, d, -1, index);
    b = sum_of_products(d, c, 1, index + 1);
    a = real;
  }
  store_double(plan.output, output, i, a, index);
  store_double(plan.output, output, i + 1, b, index + 1);
}

HOST_DEVICE Int128 widen_integer(const Format& format, Uint128 bits) {
  if (format.kind == Kind::kBool) return bits != 0 ? 1 : 0;
  const int spare = 128 - format.bits;
  if (format.kind == Kind::kSigned) return static_cast<Int128>(bits << spare) >> spare;
  return static_cast<Int128>(bits << spare >> spare);
}

template <class Inputs>
HOST_DEVICE void fold_integers(const ReducePlan& plan, const Inputs& inputs, void* output,
                               int64_t i, int64_t index) {
  Int128 result = widen_integer(plan.input, load_bits(plan.input, inputs[0], i));
  for (int k = 1; k < plan.input_count; ++k) {
    const Int128 next = widen_integer(plan.input, load_bits(plan.input, inputs[k], i));
    if (plan.method != Method::kNative) {
      result += next;
    } else if (plan.op == Operator::kMin || plan.op == Operator::kMax) {
      result = plan.op == Operator::kMin ? lesser(result, next) : greater(result, next);
    } else {
      result = widen_integer(
          plan.accumulator.format,
          combine(plan.op, static_cast<uint64_t>(result), static_cast<uint64_t>(next)));
    }
  }
  const Exact value = plan.method == Method::kIntegerRatio
                          ? Exact::ratio(result, plan.divisor())
                          : Exact::of(plan.divisor() == 1 ? result : result / plan.divisor());
  store_exact(plan.output, output, i, value, index);
}

}  // namespace element_detail

/// Reduces element `i` of `inputs[0]` to `inputs[plan.input_count - 1]`. The accumulator has at
/// most 64 bits a part.
template <class Inputs>
HOST_DEVICE void reduce_element(const ReducePlan& plan, const Inputs& inputs, void* output,
                                int64_t i, int64_t first_index) {
  const int64_t first_part = first_index * plan.parts;
  if (plan.is_complex_product()) {
    return element_detail::multiply_complex(plan, inputs, output, 2 * i, first_part + 2 * i);
  }
  for (int64_t at = i * plan.parts; at < (i + 1) * plan.parts; ++at) {
    if (plan.method == Method::kExactFloats) {
      store_true_sum(plan, inputs, at, output, at, first_part + at);
    } else if (plan.accumulator.format.is_float()) {
      element_detail::fold_floats(plan, inputs, output, at, first_part + at);
    } else {
      element_detail::fold_integers(plan, inputs, output, at, first_part + at);
    }
  }
}

}  // namespace narrowcast
