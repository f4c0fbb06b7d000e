#include "codec/arithmetic.h"

#include "base/error.h"

namespace narrowcast::collective {
namespace {

constexpr const Format& kFloat32 = kFormats[NCAST_FLOAT32];

/// Bounds a frame, which holds at least one block.
constexpr int64_t kLongestBlock = int64_t{128} << 10;

bool is_true_sum(const Format& input, const Format& output, const ReducePlan& plan,
                 const ReduceRequest& request) {
  if (adds_exactly(input, output, request)) return true;
  if (!is_additive(request.op) || plan.input.bits > 64) return false;
  // A named accumulator that cannot round gives the same bits, and then has the same plan.
  const ReducePlan exact =
      plan_reduction(input, output, plan.input_count,
                     {request.op, Accumulate::kExact, nullptr, request.cast}, NCAST_CPU);
  return plan.method == exact.method && plan.accumulator.format.id == exact.accumulator.format.id;
}

std::optional<PartialPlan> plan_partials(const Format& input, const Format& output, int input_count,
                                         const ReduceRequest& request) {
  // Plans for one or two inputs take short cuts that more inputs would not survive.
  const int count = std::max(input_count, 3);
  const ReducePlan plan = plan_reduction(input, output, count, request, NCAST_CPU);
  const bool is_arithmetic = is_additive(request.op) || request.op == Operator::kProd;
  const bool wraps = input.is_integer() && plan.accumulator.format.id == input.id &&
                     request.op != Operator::kAvg && !adds_exactly(input, output, request);
  if (plan.method == Method::kNative && (!is_arithmetic || wraps)) {
    return {{plan,
             plan_reduction(input, input, count, {request.op, Accumulate::kWide, nullptr, {}},
                            NCAST_CPU),
             1}};
  }
  if (!is_true_sum(input, output, plan, request)) return std::nullopt;
  return {{plan, std::nullopt, request.op == Operator::kAvg ? input_count : 1, request}};
}

void check_wire(const Request& request, const Scheme& wire) {
  for (const Format* format : {request.input_format, request.output_format}) {
    if (!format->is_float() || format->bits < 16 || format->bits > 64) {
      fail(NCAST_UNSUPPORTED, "a wire compresses float16, bfloat16, float32 or float64 data, not ",
           name_of(*format), "; cast it to float32, or reduce it with no wire");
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
  if (wire.is_scaled() && wire.block.columns > kLongestBlock && request.device == NCAST_CPU) {
    fail(NCAST_UNSUPPORTED, "the wire's blocks have ", wire.block.columns,
         " elements, and the limit is ", kLongestBlock);
  }
}

void plan_hosts(WirePlan& plan, const Request& request, const Topology& topology, int rank) {
  const ReduceRequest unrounded{request.reduction.op, Accumulate::kDefault, nullptr, {}};
  plan.within_host = plan_partials(*request.input_format, kFloat32, topology.size(), unrounded);
  plan.among_hosts = plan_partials(kFloat32, kFloat32, topology.size(), unrounded);
  plan.topology = &topology;
  if (plan.within_host) plan.within_host->divisor = plan.host_divisor(rank);
}

Arithmetic plan_wire(const Request& request, const Scheme& wire, const Topology& topology,
                     int rank) {
  check_wire(request, wire);
  const int device = request.device;
  const Scheme floats = Scheme::plain(kFloat32);
  ReduceRequest rounding;
  rounding.cast = request.reduction.cast;
  WirePlan plan{
      with_visible_overflow(plan_scaled(floats, wire, 1, rounding, device), rounding.cast),
      with_visible_overflow(plan_scaled(wire, wire, topology.size(), request.reduction, device),
                            rounding.cast),
      plan_scaled(wire, floats, 1, {}, device),
      plan_cast(*request.input_format, kFloat32, {}, device),
      plan_cast(kFloat32, *request.output_format, {Rounding::kDefault, rounding.cast.overflow},
                device),
      plan_cast(*request.output_format, kFloat32, {}, device),
      std::nullopt,
      std::nullopt};
  if (topology.host_count > 1 && request.reduction.accumulate == Accumulate::kDefault) {
    plan_hosts(plan, request, topology, rank);
  }
  const int64_t block = plan.block();
  return {{},
          std::nullopt,
          plan,
          {plan.within_host.has_value(), true, block, request.input_format->bytes_for(block),
           wire.code.bytes_for(block) + wire.scale_bytes()}};
}

}  // namespace

Arithmetic plan_arithmetic(const Request& request, const Topology& topology, int rank) {
  if (!is_reduction(request.collective)) return {};
  if (request.wire) return plan_wire(request, *request.wire, topology, rank);
  const Format& input = *request.input_format;
  const Format& output = *request.output_format;
  Arithmetic arithmetic;
  arithmetic.plain =
      plan_reduction(input, output, topology.size(), request.reduction, request.device);
  if (request.device == NCAST_CPU || topology.host_count > 1) {
    arithmetic.partial = plan_partials(input, output, topology.size(), request.reduction);
  }
  if (arithmetic.partial && topology.host_count == 1) {
    arithmetic.partial->packs =
        input.bytes_for(request.reduced_count(topology.size())) > topology.small_bytes;
  }
  arithmetic.combining.is_order_free = arithmetic.partial.has_value();
  arithmetic.combining.granule_bytes = std::max(input.bytes_for(1), output.bytes_for(1));
  return arithmetic;
}

}  // namespace narrowcast::collective
