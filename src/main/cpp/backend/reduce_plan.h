#pragma once

#include "backend/cast_plan.h"
#include "format/compensated_sum.h"
#include "format/encoding.h"
#include "format/format.h"
#include "format/operator.h"

namespace narrowcast {

enum class Accumulate : uint8_t {
  kDefault = NCAST_ACCUMULATE_DEFAULT,
  kWide = NCAST_ACCUMULATE_WIDE,
  kExact = NCAST_ACCUMULATE_EXACT,
  kNamed = NCAST_ACCUMULATE_NAMED,
  kAuto = NCAST_ACCUMULATE_AUTO,
};

/// A reduction as the caller asked for it, defaults unresolved.
struct ReduceRequest {
  Operator op = Operator::kSum;
  Accumulate accumulate = Accumulate::kDefault;
  /// The type that `Accumulate::kNamed` names.
  const Format* accumulator = nullptr;
  CastRequest cast;
};

/// The arithmetic that gives a reduction its bits.
enum class Method : uint8_t {
  kNative,          ///< The accumulator is a type that the machine computes in.
  kRoundEachStep,   ///< Compute in float32, then round to nearest in a narrower accumulator.
  kRoundFromExact,  ///< A narrow accumulator with a rounding that float32's own would disturb.
  kExactIntegers,   ///< Sum in 128 bits. An average is truncated.
  kIntegerRatio,    ///< The same, but an average keeps its fraction.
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
  HOST_DEVICE bool divides_by_power_of_two() const { return (divisor() & (divisor() - 1)) == 0; }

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
    const bool only_shifts =
        divides_by_power_of_two() && input.min_exponent() - carry_bits() >= wide.min_exponent();
    if (divisor() == 1 || only_shifts) return true;
    if (output.format.id == wide.id) return output.rounding == Rounding::kNearestEven;
    const bool via_float16 = output.rounding == Rounding::kViaFloat16;
    const int tie_bits = (via_float16 ? 10 : output.format.fraction_bits) + 2;
    return output.format.is_float() && output.rounding != Rounding::kStochastic &&
           tie_bits + carry_bits() <= wide.fraction_bits + 1;
  }

  /// Whether it is an exact sum that can be found from a lower and an upper bound: where both cast
  /// to one code, so does all between them. That fails if -1e9 and 1e9 both become NaN.
  /// The kernels hold the divisor in float32.
  HOST_DEVICE bool is_bounded_sum() const {
    return method == Method::kExactFloats && has_vector_path(input) && has_vector_path(output) &&
           !output.overflows_to_nan() && divisor() <= 1 << 24;
  }

  HOST_DEVICE Narrowing narrowing() const {
    const Format& format = output.format;
    if (format.id == NCAST_FLOAT64 && output.rounding == Rounding::kNearestEven) {
      return Narrowing::kNearest;
    }
    // Stochastic rounding reads 32 bits past those that it keeps.
    const int widest = output.rounding == Rounding::kStochastic && format.is_float() ? 16 : 32;
    return format.bits <= widest ? Narrowing::kOdd : Narrowing::kUnrounded;
  }
};

/// The one answer to whether a type, an operator, an accumulator and a device go together.
///
/// Returns the type that a fold in order accumulates in, or throws NCAST_UNSUPPORTED with what
/// would be accepted. The default is wide here, which is how it works on scaled data and along a
/// tensor.
const Format& check_reduction(const Format& input, const ReduceRequest& request, int device);

/// Whether `plan_reduction` gives the true sum or average, cast once, in place of that fold.
bool adds_exactly(const Format& input, const Format& output, const ReduceRequest& request);

/// Throws NCAST_UNSUPPORTED if a reduction of `input` cannot write `output`.
void check_reduction_output(const Format& input, const Format& output, int device);

ReducePlan plan_reduction(const Format& input, const Format& output, int input_count,
                          const ReduceRequest& request, int device);

/// "sum", "bitwise-and" and so on.
const char* name_of(Operator op);

}  // namespace narrowcast
