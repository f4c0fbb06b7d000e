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
  kRoundEachStep,   ///< Compute in float32, then round to a narrower accumulator.
  kRoundFromExact,  ///< The same, for the roundings that float32's own would disturb.
  kIntegerAverage,  ///< Sum in 128 bits, then divide.
  kExactSum,        ///< Sum with no rounding at all.
  kComplexProduct,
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
};

/// The one answer to whether a type, an operator, an accumulator and a device go together.
///
/// Returns the accumulator's type (the input's for an exact sum), or throws NCAST_UNSUPPORTED with
/// what would be accepted.
const Format& check_reduction(const Format& input, const ReduceRequest& request, int device);

ReducePlan plan_reduction(const Format& input, const Format& output, int input_count,
                          const ReduceRequest& request, int device);

/// "sum", "bitwise-and" and so on.
const char* name_of(Operator op);

}  // namespace narrowcast
