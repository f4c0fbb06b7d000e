#include "backend/cast_plan.h"

#include "base/error.h"

namespace narrowcast {
namespace {

uint8_t parts_of(const Format& format) { return format.is_complex() ? 2 : 1; }

/// The b15 types round as MSCCL++ does, so that their bytes are its bytes.
Rounding default_rounding(const Format& target) {
  const bool is_b15 = target.id == NCAST_FLOAT8_E4M3B15 || target.id == NCAST_FLOAT8_E4M3B15FN;
  return is_b15 ? Rounding::kViaFloat16 : Rounding::kNearestEven;
}

}  // namespace

Encoding plan_encoding(const Format& target, const CastRequest& request, Rounding fallback) {
  Encoding encoding = Encoding::nearest(target);
  encoding.rounding = request.rounding == Rounding::kDefault ? fallback : request.rounding;
  if (encoding.rounding == Rounding::kViaFloat16 && !target.is_float8()) {
    encoding.rounding = Rounding::kNearestEven;
  }
  if (request.overflow != Overflow::kDefault && target.has_nan()) {
    encoding.overflow = request.overflow;
  }
  encoding.seed = request.seed;
  return encoding;
}

void require_type_on_device(const Format& format, int device) {
  if (device != NCAST_CPU && part_of(format).bits > 64) {
    fail(NCAST_UNSUPPORTED, "a GPU cannot compute in ", name_of(format),
         "; use the CPU, or a type of at most 64 bits a part");
  }
}

CastPlan plan_cast(const Format& input, const Format& output, const CastRequest& request,
                   int device) {
  const Format& target = part_of(output);
  const bool clips_infinity = request.overflow == Overflow::kSaturate && output.has_infinity();
  const CastPlan plan{part_of(input), plan_encoding(target, request, default_rounding(target)),
                      parts_of(input), parts_of(output), input.id == output.id && !clips_infinity};
  if (plan.is_copy) return plan;
  if (input.is_complex() && !output.is_complex()) {
    fail(NCAST_UNSUPPORTED, "casting ", name_of(input), " to ", name_of(output),
         " would drop the imaginary parts; cast to a complex type, or view the data as ",
         name_of(plan.input), " pairs");
  }
  if (output.kind == Kind::kScale) {
    fail(NCAST_UNSUPPORTED, name_of(output), " is a scale and is never cast to; quantize ",
         name_of(input), " with an MX scheme to make such scales");
  }
  if (request.rounding == Rounding::kViaFloat16 && target.is_float() && !target.is_float8()) {
    fail(NCAST_UNSUPPORTED, "rounding via float16 is for 8-bit floats, not ", name_of(output),
         "; use nearest-even, nearest-away, toward-zero or stochastic");
  }
  require_type_on_device(input, device);
  require_type_on_device(output, device);
  return plan;
}

}  // namespace narrowcast
