#pragma once

#include "backend/cast_plan.h"
#include "format/encoding.h"
#include "format/format.h"
#include "format/operator.h"

namespace narrowcast {

enum class Accumulate : uint8_t {
  kAuto = NCAST_ACCUMULATE_AUTO,
  kWide = NCAST_ACCUMULATE_WIDE,
  kExact = NCAST_ACCUMULATE_EXACT,
  kNamed = NCAST_ACCUMULATE_NAMED,
};

/// A reduction as the caller asked for it, defaults unresolved.
struct ReduceRequest {
  Operator op = Operator::kSum;
  Accumulate accumulate = Accumulate::kAuto;
  /// The type that `Accumulate::kNamed` names.
  const Format* accumulator = nullptr;
  CastRequest cast;
};

/// The arithmetic that gives a reduction its bits.
enum class Method : uint8_t {
  kNative,          ///< The accumulator is a type that the machine computes in.
  kRoundEachStep,   ///< Compute in float32, then round to nearest in a narrower accumulator.
  kRoundFromExact,  ///< A narrow accumulator with a rounding that float32's own would disturb.
  kExactIntegers,   ///< Sum in 128 bits.
  kExactFloats,     ///< Sum with no rounding at all.
};

/// A checked reduction. Plain data, so that a GPU kernel can take it by value.
///
/// Its formats are real: complex data is `parts` = 2 real elements for each one counted.
struct ReducePlan {
  Format input;
  Encoding accumulator;
  Encoding output;
  Operator op;
  Method method;
  uint8_t parts;
  int32_t input_count;

  HOST_DEVICE bool is_complex_product() const { return parts == 2 && op == Operator::kProd; }
  HOST_DEVICE int32_t divisor() const { return op == Operator::kAvg ? input_count : 1; }

  /// Whether the upcast and downcast helpers, with float32 between them, give this reduction.
  HOST_DEVICE bool runs_in_float32() const {
    const bool in_float32 = method == Method::kNative && accumulator.format.id == NCAST_FLOAT32;
    return (in_float32 || method == Method::kRoundEachStep) && !is_complex_product() &&
           has_vector_path(input) && has_vector_path(output);
  }

  /// Whether it is, moreover, a plain sum or average: the case that has fused kernels.
  HOST_DEVICE bool is_wide_sum() const {
    return runs_in_float32() && method == Method::kNative && is_additive(op);
  }

  /// The bits that a sum can gain over its largest input.
  HOST_DEVICE int carry_bits() const {
    return input_count == 1 ? 0 : highest_bit(static_cast<uint64_t>(input_count - 1)) + 1;
  }

  /// Whether dividing an exact sum in `wide`, then casting, rounds as if only once. It does if the
  /// quotient's own rounding cannot land on one of the output's values or ties.
  HOST_DEVICE bool can_divide_in(const Format& wide) const {
    if (divisor() == 1) return true;
    if (output.format.id == wide.id) return output.rounding == Rounding::kNearestEven;
    const bool via_float16 = output.rounding == Rounding::kViaFloat16;
    const int tie_bits = (via_float16 ? 10 : output.format.fraction_bits) + 2;
    return output.format.is_float() && output.rounding != Rounding::kStochastic &&
           tie_bits + carry_bits() <= wide.fraction_bits + 1;
  }
};

/// The one answer to whether a type, an operator, an accumulator and a device go together.
///
/// Returns the accumulator's type (the input's for an exact sum), or throws NCAST_UNSUPPORTED with
/// what would be accepted.
const Format& check_reduction(const Format& input, const ReduceRequest& request, int device);

/// Throws NCAST_UNSUPPORTED if a reduction of `input` cannot write `output`.
void check_reduction_output(const Format& input, const Format& output, int device);

ReducePlan plan_reduction(const Format& input, const Format& output, int input_count,
                          const ReduceRequest& request, int device);

/// "sum", "bitwise-and" and so on.
const char* name_of(Operator op);

}  // namespace narrowcast
