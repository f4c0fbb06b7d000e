#include "collective/request.h"

#include <array>

#include "base/error.h"

namespace narrowcast::collective {
namespace {

WirePlan plan_wire(const Request& request, const Scheme& wire, int rank_count) {
  for (const Format* format : {request.input_format, request.output_format}) {
    if (format->id != NCAST_FLOAT32) {
      fail(NCAST_UNSUPPORTED, "a wire compresses float32 data, not ", name_of(*format),
           "; cast it to float32, or reduce it with no wire");
    }
  }
  if (wire.is_scaled() && (wire.block.rows != 1 || wire.block.columns == 0)) {
    fail(NCAST_UNSUPPORTED, "a wire's data is flat, so its scales cannot go by tensor, row or ",
         "tile; use blocks, such as ", name_of(wire.code), "/128");
  }
  if (wire.has_outer_scale()) {
    fail(NCAST_UNSUPPORTED, "nvfp4 cannot be a wire: its outer scale needs the whole result, and ",
         "a collective sends each piece as soon as it has it; use mxfp4");
  }
  if (!wire.is_scaled() && wire.code.is_packed()) {
    fail(NCAST_UNSUPPORTED, "a wire of ", name_of(wire.code),
         " needs scales; use mxfp4, mxfp6-e2m3 or mxfp6-e3m2");
  }
  const Scheme floats = Scheme::plain(kFormats[NCAST_FLOAT32]);
  ReduceRequest rounding;
  rounding.cast = request.reduction.cast;
  const ScaledPlan quantize = plan_scaled(floats, wire, 1, rounding, request.device);
  const ScaledPlan fold = plan_scaled(wire, wire, rank_count, request.reduction, request.device);
  return {with_visible_overflow(quantize, rounding.cast),
          with_visible_overflow(fold, rounding.cast),
          plan_scaled(wire, floats, 1, {}, request.device)};
}

}  // namespace

const char* name_of(Collective collective) {
  constexpr std::array kNames = {"barrier",   "allReduce", "reduce",  "reduceScatter", "allGather",
                                 "broadcast", "gather",    "scatter", "allToAll",      "send"};
  const auto index = static_cast<size_t>(collective);
  return index < kNames.size() ? kNames[index] : "an unknown call";
}

Arithmetic plan_arithmetic(const Request& request, int rank_count) {
  if (!is_reduction(request.collective)) return {};
  if (request.wire) return {{}, plan_wire(request, *request.wire, rank_count)};
  return {plan_reduction(*request.input_format, *request.output_format, rank_count,
                         request.reduction, request.device),
          std::nullopt};
}

}  // namespace narrowcast::collective
