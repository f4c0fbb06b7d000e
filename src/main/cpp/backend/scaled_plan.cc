#include "backend/scaled_plan.h"

#include "base/error.h"
#include "format/scale.h"
#include "format/two_level_scale.h"

namespace narrowcast {
namespace {

void check_scheme(const Scheme& scheme) {
  const Format& code = scheme.code;
  if (!scheme.is_scaled()) {
    if (code.is_float() && code.bits <= 64) return;
    fail(NCAST_UNSUPPORTED, "quantizing works on real floats of at most 64 bits, not on ",
         name_of(code), "; cast it to float32 first");
  }
  if (scheme.has_outer_scale() && (code.id != NCAST_FLOAT4_E2M1FN || scheme.block.rows != 1 ||
                                   scheme.block.columns != kTwoLevelBlock)) {
    fail(NCAST_UNSUPPORTED, "two levels of scales go with e2m1fn in blocks of 1 by ",
         kTwoLevelBlock, ", not with ", name_of(code), " in blocks of ", scheme.block.rows, " by ",
         scheme.block.columns);
  }
  const bool accepted = scheme.rule == ScaleRule::kFloat32
                            ? code.is_float8() || code.id == NCAST_INT8
                            : code.is_float() && code.bits <= 8 && code.max_exponent() >= 2;
  if (!accepted) {
    fail(NCAST_UNSUPPORTED, name_of(code),
         " cannot be the codes of this scheme; float32 scales go ",
         "with int8 and the 8-bit floats, e8m0fnu scales with floats such as e4m3fn and e2m1fn");
  }
  if (!code.packing().fills_bytes(scheme.block.columns)) {
    fail(NCAST_UNSUPPORTED, "a block of ", scheme.block.columns, " ", name_of(code),
         " codes does not fill whole bytes; use a multiple of ", code.packing().unit());
  }
}

void check_request(const ReduceRequest& request, int device) {
  const Format& accumulator = check_reduction(kFormats[NCAST_FLOAT32], request, device);
  if (request.accumulate == Accumulate::kExact || accumulator.id != NCAST_FLOAT32) {
    fail(NCAST_UNSUPPORTED, "quantized values are reduced in float32, not ",
         request.accumulate == Accumulate::kExact ? "exactly" : text("in ", name_of(accumulator)),
         "; the accumulator may be auto, wide or float32");
  }
}

/// Gives a scheme the block that it has in one long row, or returns false if there is none.
bool flatten(Scheme& scheme, Shape shape) {
  if (!scheme.is_scaled()) return true;
  const Shape block = scheme.block_in(shape);
  scheme.block = {1, block.count()};
  return block.columns == shape.columns ||
         (block.rows == 1 && (shape.rows == 1 || shape.columns % block.columns == 0));
}

}  // namespace

ScaledPlan with_visible_overflow(ScaledPlan plan, const CastRequest& cast) {
  const Format& code = plan.output.code;
  // A block that is not finite says so in its scale.
  if (plan.output.is_scaled()) return plan;
  if (!code.has_nan()) {
    fail(NCAST_UNSUPPORTED, "a wire of ", name_of(code), " has no code for infinity or NaN, so it ",
         "would hide an overflow; give it scales, as in ", name_of(code), "/128");
  }
  if (cast.overflow == Overflow::kSaturate) return plan;
  plan.encoding.overflow = Overflow::kNonFinite;
  plan.overflow_limit = largest_value(plan.output);
  return plan;
}

ScaledPlan flatten_if_possible(const ScaledPlan& plan, Shape& shape) {
  ScaledPlan flat = plan;
  if (!flatten(flat.input, shape) || !flatten(flat.output, shape)) return plan;
  shape = {1, shape.count()};
  return flat;
}

ScaledPlan plan_scaled(const Scheme& input, const Scheme& output, int input_count,
                       const ReduceRequest& request, int device) {
  check_scheme(input);
  check_scheme(output);
  check_request(request, device);
  Encoding encoding = plan_encoding(output.code, request.cast, Rounding::kNearestEven);
  if (output.is_scaled()) {
    if (encoding.rounding != Rounding::kNearestEven ||
        request.cast.overflow == Overflow::kNonFinite) {
      fail(NCAST_UNSUPPORTED, "scaled ", name_of(output.code), " codes always round to ",
           "nearest-even and saturate; leave the rounding and overflow rules unset");
    }
    encoding.overflow = Overflow::kSaturate;
  }
  return {input, output, encoding, request.op, input_count};
}

}  // namespace narrowcast
