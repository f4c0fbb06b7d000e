#include "backend/reduce_plan.h"

#include <limits>
#include <string>

#include "base/error.h"

namespace narrowcast {
namespace {

constexpr const char* kOperatorNames[] = {"sum",         "prod",        "min",        "max",
                                          "avg",         "bitwise-and", "bitwise-or", "bitwise-xor",
                                          "logical-and", "logical-or",  "logical-xor"};

constexpr const Format& kFloat32 = kFormats[NCAST_FLOAT32];
constexpr const Format& kFloat64 = kFormats[NCAST_FLOAT64];
constexpr bool kHasFloat80 = std::numeric_limits<long double>::digits == 64;

bool has_operator(const Format& format, Operator op) {
  if (format.is_integer()) return true;
  if (format.kind == Kind::kBool) return is_logical(op);
  if (format.is_complex()) return is_additive(op) || op == Operator::kProd;
  return op <= Operator::kAvg;
}

const Format& wide_type_of(const Format& input) {
  if (!part_of(input).is_narrow_float()) return kFormats[input.id];
  return input.is_complex() ? kFormats[NCAST_COMPLEX64] : kFloat32;
}

bool runs_on(const Format& format, int device) {
  const Format& part = part_of(format);
  return part.bits <= 64 || (device == NCAST_CPU && (part.id != NCAST_FLOAT80 || kHasFloat80));
}

bool can_accumulate(const Format& accumulator, const Format& input, Operator op, int device) {
  const int id = accumulator.id;
  const bool is_offered = id == input.id || id == NCAST_FLOAT16 || id == NCAST_FLOAT32 ||
                          id == NCAST_FLOAT64 || id == NCAST_INT64 || accumulator.is_complex();
  const bool too_narrow_to_average = op == Operator::kAvg && part_of(accumulator).is_narrow_float();
  return is_offered && holds_every_value(accumulator, input) && has_operator(accumulator, op) &&
         !too_narrow_to_average && runs_on(accumulator, device);
}

bool can_be_exact(const Format& input, Operator op) {
  return is_additive(op) && part_of(input).bits <= 64;
}

[[noreturn]] void refuse_operator(const Format& input, Operator op) {
  std::string accepted;
  for (int other = 0; other <= NCAST_LOGICAL_XOR; ++other) {
    if (!has_operator(input, static_cast<Operator>(other))) continue;
    accepted += text(accepted.empty() ? "" : ", ", kOperatorNames[other]);
  }
  fail(NCAST_UNSUPPORTED, name_of(input), " has no ", name_of(op), "; its operators are ",
       accepted);
}

[[noreturn]] void refuse_accumulator(const char* refused, const Format& input, Operator op,
                                     int device) {
  std::string accepted = can_be_exact(input, op) ? "auto, wide, exact" : "auto, wide";
  for (const Format& other : kFormats) {
    if (can_accumulate(other, input, op, device)) accepted += text(", ", name_of(other));
  }
  fail(NCAST_UNSUPPORTED, "the ", name_of(op), " of ", name_of(input),
       " cannot use the accumulator ", refused, "; it accepts ", accepted);
}

/// Whether plain arithmetic in `wide` already gives the exact sum or average, cast once.
bool is_exact_in(const Format& wide, const ReducePlan& plan) {
  const Format& input = plan.input;
  const int span =
      input.is_integer() ? input.bits : input.max_exponent() + 1 - input.min_exponent();
  return span + plan.carry_bits() <= wide.fraction_bits + 1 && plan.can_divide_in(wide);
}

/// Whether at most one addition in `wide` does, though it may round.
///
/// If the output is `wide`, that rounding is the cast. If it is the inputs' narrow type, float32
/// has twice its digits and two more, so rounding twice does no harm. Halving rounds nothing, but
/// the sum before it may overflow.
bool is_one_step_in(const Format& wide, const ReducePlan& plan) {
  const Format& input = plan.input;
  if (plan.input_count > 2 || !holds_every_value(wide, input)) return false;
  if (plan.input_count == 1) return true;
  const int output = plan.output.format.id;
  return plan.output.rounding == Rounding::kNearestEven &&
         (output == wide.id || output == input.id) &&
         (plan.divisor() == 1 || input.max_exponent() < wide.max_exponent());
}

void choose_exact_float_method(ReducePlan& plan) {
  // A narrow output is quicker to bound in float32 than to sum in float64.
  const Format& wide = plan.output.format.bits > 32 || plan.input.bits > 32 ? kFloat64 : kFloat32;
  for (const Format* accumulator : {&kFloat32, &wide}) {
    if (is_exact_in(*accumulator, plan) || is_one_step_in(*accumulator, plan)) {
      plan.accumulator = Encoding::nearest(*accumulator);
      return;
    }
  }
  plan.accumulator = Encoding::nearest(kFloat64);
  plan.method = Method::kExactFloats;
}

void choose_exact_integer_method(ReducePlan& plan, bool keeps_fraction) {
  plan.accumulator = Encoding::nearest(kFormats[NCAST_INT64]);
  if (keeps_fraction && is_exact_in(kFloat64, plan)) {
    plan.accumulator = Encoding::nearest(kFloat64);
  } else if (keeps_fraction && plan.divisor() != 1) {
    plan.method = Method::kIntegerRatio;
  } else if (plan.input.bits == 64) {
    plan.method = Method::kExactIntegers;
  }
}

void choose_narrow_method(ReducePlan& plan) {
  const Encoding& step = plan.accumulator;
  const bool picks_an_input = plan.op == Operator::kMin || plan.op == Operator::kMax;
  const bool keeps_inputs = step.overflow == Encoding::nearest(step.format).overflow;
  const bool only_step_is_the_cast =
      plan.input_count == 2 && step.format.id == plan.output.format.id && step.rounds_to_nearest();
  if (plan.input_count == 1 || (picks_an_input && keeps_inputs) ||
      (only_step_is_the_cast && !plan.is_complex_product())) {
    plan.method = Method::kNative;
    plan.accumulator = Encoding::nearest(kFloat32);
  } else {
    const bool float32_serves = step.rounds_to_nearest() && !plan.is_complex_product();
    plan.method = float32_serves ? Method::kRoundEachStep : Method::kRoundFromExact;
  }
}

}  // namespace

const char* name_of(Operator op) { return kOperatorNames[static_cast<int>(op)]; }

const Format& check_reduction(const Format& input, const ReduceRequest& request, int device) {
  const Operator op = request.op;
  if (input.is_packed() || input.kind == Kind::kScale) {
    fail(NCAST_UNSUPPORTED, name_of(input), " is for casts and scaled tensors only; cast it to a ",
         "type of 8 bits or more to take its ", name_of(op));
  }
  require_type_on_device(input, device);
  if (!runs_on(input, device)) {
    fail(NCAST_UNSUPPORTED, name_of(input), " has arithmetic on x86-64 only; cast it to ",
         input.is_complex() ? "complex256" : "float128");
  }
  if (!has_operator(input, op)) refuse_operator(input, op);
  switch (request.accumulate) {
    case Accumulate::kAuto:
      return op == Operator::kAvg ? wide_type_of(input) : kFormats[input.id];
    case Accumulate::kDefault:
    case Accumulate::kWide:
      return wide_type_of(input);
    case Accumulate::kExact:
      if (!can_be_exact(input, op)) refuse_accumulator("exact", input, op, device);
      return kFormats[input.id];
    default:
      if (!can_accumulate(*request.accumulator, input, op, device)) {
        refuse_accumulator(name_of(*request.accumulator), input, op, device);
      }
      return *request.accumulator;
  }
}

bool adds_exactly(const Format& input, const Format& output, const ReduceRequest& request) {
  if (request.accumulate != Accumulate::kDefault) return request.accumulate == Accumulate::kExact;
  const bool wraps = request.op == Operator::kSum && input.is_integer() && output.id == input.id;
  return can_be_exact(input, request.op) && !wraps;
}

void check_reduction_output(const Format& input, const Format& output, int device) {
  if (input.is_complex() != output.is_complex() || output.is_packed() ||
      output.kind == Kind::kScale) {
    fail(NCAST_UNSUPPORTED, "a reduction of ", name_of(input), " cannot write ", name_of(output),
         "; its output must be ",
         input.is_complex() ? "complex" : "a real number of 8 bits or more");
  }
  require_type_on_device(output, device);
}

ReducePlan plan_reduction(const Format& input, const Format& output, int input_count,
                          const ReduceRequest& request, int device) {
  const Format& accumulator = part_of(check_reduction(input, request, device));
  check_reduction_output(input, output, device);
  ReducePlan plan{part_of(input),
                  Encoding::nearest(accumulator),
                  plan_encoding(part_of(output), request.cast, Rounding::kNearestEven),
                  request.op,
                  Method::kNative,
                  static_cast<uint8_t>(input.is_complex() ? 2 : 1),
                  input_count};
  const bool is_exact = adds_exactly(input, output, request);
  if (accumulator.is_integer() && (is_exact || request.op == Operator::kAvg)) {
    choose_exact_integer_method(plan, is_exact && !output.is_integer());
  } else if (is_exact) {
    choose_exact_float_method(plan);
  } else if (accumulator.is_narrow_float()) {
    plan.accumulator = plan_encoding(accumulator, request.cast, Rounding::kNearestEven);
    choose_narrow_method(plan);
  } else if (request.op == Operator::kSum && input.is_narrow_float() &&
             is_exact_in(kFloat32, plan)) {
    plan.accumulator = Encoding::nearest(kFloat32);  // A wider one could not change a bit.
  }
  return plan;
}

}  // namespace narrowcast
