#include "backend/fold_plan.h"

#include "base/error.h"

namespace narrowcast {
namespace {

constexpr const Format& kFloat64 = kFormats[NCAST_FLOAT64];
constexpr const Format& kInt64 = kFormats[NCAST_INT64];

bool picks_an_input(Operator op) { return op == Operator::kMin || op == Operator::kMax; }

/// The type in which the running value is at least held.
const Format& choose_accumulator(const Format& input, ReduceRequest request, int device) {
  if (request.op > Operator::kAvg) {
    fail(NCAST_UNSUPPORTED, "there is no ", name_of(request.op),
         " along a tensor; the operators are sum, prod, min, max and avg");
  }
  if (request.accumulate == Accumulate::kAuto) request.accumulate = Accumulate::kWide;
  const Format& number = input.kind == Kind::kBool ? kFormats[NCAST_UINT8] : input;
  const Format& chosen = part_of(check_reduction(number, request, device));
  const bool is_narrow = chosen.bits < (chosen.is_integer() ? 64 : 32);
  if (is_narrow && request.accumulate == Accumulate::kNamed && !picks_an_input(request.op)) {
    fail(NCAST_UNSUPPORTED, "along a tensor the ", name_of(request.op), " of ", name_of(input),
         " cannot use the accumulator ", name_of(*request.accumulator),
         "; floats need at least 32 bits, and integers 64");
  }
  if (!chosen.is_integer() || !is_narrow) return chosen;
  // No sum of shorter integers nears 2^63, and int64 is the usual output.
  return chosen.kind == Kind::kSigned || is_additive(request.op) ? kInt64 : kFormats[NCAST_UINT64];
}

FoldMethod choose_arithmetic(const FoldPlan& plan) {
  if (plan.accumulator.is_integer()) return FoldMethod::kIntegers;
  if (plan.accumulator.bits > 64) return FoldMethod::kExtended;
  const bool is_plain_sum = is_additive(plan.op) && plan.input.is_float() && plan.parts == 1;
  return is_plain_sum && plan.accumulator.bits == 32 ? FoldMethod::kFloat32 : FoldMethod::kFloat64;
}

FoldPlan plan_in_float64(const Format& input, const Format& output, FoldMethod method) {
  return {input, input, kFloat64, Encoding::nearest(output), Operator::kSum, method, 1, false, {}};
}

}  // namespace

void require_plain_real(const Format& format, const char* work) {
  if (format.is_complex() || format.kind == Kind::kScale || format.is_packed() ||
      format.bits > 64) {
    fail(NCAST_UNSUPPORTED, work, " takes real numbers of 8 to 64 bits, not ", name_of(format),
         format.is_complex() ? "; view complex data as pairs of its parts" : "; cast it first");
  }
}

FoldPlan plan_fold(const Format& input, const Format& output, const ReduceRequest& request,
                   int device) {
  if (!is_additive(request.op)) require_plain_real(input, name_of(request.op));
  const Format& accumulator = choose_accumulator(input, request, device);
  check_reduction_output(input, output, device);
  const bool is_exact = request.accumulate == Accumulate::kExact;
  FoldPlan plan{part_of(input),
                part_of(input),
                accumulator,
                plan_encoding(part_of(output), request.cast, Rounding::kNearestEven),
                request.op,
                FoldMethod::kExact,
                static_cast<uint8_t>(input.is_complex() ? 2 : 1),
                !is_exact && request.op != Operator::kAvg,
                {}};
  if (picks_an_input(request.op)) {
    plan.method = FoldMethod::kExtreme;
    plan.order = KeyOrder(input, request.op == Operator::kMax);
  } else if (!is_exact || accumulator.is_integer()) {
    plan.method = choose_arithmetic(plan);
  }
  return plan;
}

FoldPlan plan_location(const Format& input, Operator op) {
  require_plain_real(input, op == Operator::kMin ? "argmin" : "argmax");
  FoldPlan plan = plan_in_float64(input, kInt64, FoldMethod::kLocation);
  plan.op = op;
  plan.order = KeyOrder(input, op == Operator::kMax);
  return plan;
}

FoldPlan plan_dot(const Format& left, const Format& right, const Format& output) {
  for (const Format& format : {left, right, output}) require_plain_real(format, "a dot product");
  FoldPlan plan = plan_in_float64(left, output, FoldMethod::kDot);
  plan.right = right;
  return plan;
}

FoldPlan plan_norm(const Format& input, const Format& output) {
  for (const Format& format : {input, output}) require_plain_real(format, "a norm");
  return plan_in_float64(input, output, FoldMethod::kNorm);
}

FoldPlan plan_scan(const Format& input, const Format& output, const ReduceRequest& request,
                   int device) {
  for (const Format& format : {input, output}) require_plain_real(format, "a scan");
  if (request.op >= Operator::kAvg) {
    fail(NCAST_UNSUPPORTED, "a scan has no ", name_of(request.op),
         "; its operators are sum, prod, min and max");
  }
  if (request.accumulate == Accumulate::kExact) {
    fail(NCAST_UNSUPPORTED, "a scan cannot be exact; accumulate in float64 or int64");
  }
  FoldPlan plan = plan_fold(input, output, request, device);
  plan.method = choose_arithmetic(plan);
  if (plan.method == FoldMethod::kFloat32 && !has_vector_path(plan.output)) {
    plan.method = FoldMethod::kFloat64;
  }
  return plan;
}

}  // namespace narrowcast
