#include "codec/codec.h"

#include <utility>

#include "codec/partial.h"

namespace narrowcast::collective {

Codec::Codec(const Request& request, const Arithmetic& arithmetic, const Site& site,
             const Processor& processor, CodecWorkspace& workspace, int64_t longest,
             std::byte* scratch)
    : request_(request),
      arithmetic_(arithmetic),
      site_(site),
      processor_(processor),
      workspace_(workspace) {
  if (arithmetic.wire) wire_.emplace(request, *arithmetic.wire, processor, longest, scratch);
}

int64_t Codec::bytes_of_coded(Form form, int64_t count) const {
  // A barrier's frames are empty, and it has no arithmetic.
  if (count == 0) return 0;
  return is_partial(form) ? processor_.partials.frame_bytes(plan_of(form), count)
                          : wire_.value().frame_bytes(count);
}

const PartialPlan& Codec::plan_of(Form partial) const {
  if (!arithmetic_.wire) return arithmetic_.partial.value();
  return (partial == Form::kPartial ? arithmetic_.wire->within_host : arithmetic_.wire->among_hosts)
      .value();
}

void Codec::convert(Frames sources, Range range, Form form, std::byte* target) {
  if (range.is_empty()) return;
  if (!wire_) return reduce(sources, range, target);
  if (form == Form::kCodes) return encode(*wire_, sources, range, target);
  if (form == Form::kResultCodes) return fold_codes(*wire_, sources, range, target);
  wire_->decode(sources.first->data, range, target);
}

void Codec::merge(Frames sources, Range range, Form form, ByteBuffer& target) {
  if (range.is_empty()) {
    target.resize(0);
    return;
  }
  merge_partials(plan_of(form), form == Form::kPartial ? sources : dequantize(sources, range),
                 range.count(), target);
}

void Codec::reduce(Frames sources, Range range, std::byte* output) {
  Execution execution = processor_.execution;
  execution.first_index = request_.reduction.cast.first_index + range.begin;
  if (sources.count != site_.rank_count) {
    return processor_.partials.finish(plan_of(Form::kPartial), sources, range.count(), output,
                                      execution.first_index);
  }
  workspace_.inputs.resize(sources.count);
  for (int k = 0; k < sources.count; ++k) workspace_.inputs[k] = sources.first[k].data;
  processor_.backend.reduce(arithmetic_.plain, workspace_.inputs.data(), output, range.count(),
                            execution);
}

void Codec::encode(const Wire& wire, Frames sources, Range range, std::byte* frame) const {
  if (!site_.quantizing_host) {
    return wire.encode(wire.widen(sources.first->data, range), range, site_.rank, frame);
  }
  processor_.partials.finish(plan_of(Form::kPartial), sources, range.count(), wire.values(), 0);
  wire.encode(wire.values(), range, *site_.quantizing_host, frame);
}

void Codec::fold_codes(const Wire& wire, Frames sources, Range range, std::byte* frame) {
  const WirePlan& plan = arithmetic_.wire.value();
  if (!site_.quantizing_host) {
    workspace_.scaled_inputs.clear();
    for (const Frame& source : sources)
      workspace_.scaled_inputs.push_back(wire.parts_of(source.data, range));
    const Range own_share = even_share(request_.count, plan.block(), site_.rank, site_.rank_count);
    return wire.fold(workspace_.scaled_inputs.data(), range, own_share, frame);
  }
  const PartialPlan& among_hosts = plan_of(Form::kCodesPartial);
  float* const result = wire.values();
  processor_.partials.finish(among_hosts, dequantize(sources, range), range.count(), result, 0);
  processor_.partials.scale(result, range.count(), static_cast<float>(plan.largest_host_divisor()));
  wire.encode_result(
      result, range,
      static_cast<float>(among_hosts.divisor) / static_cast<float>(plan.host_divisor(site_.rank)),
      frame);
}

Frames Codec::dequantize(Frames sources, Range range) {
  const int64_t bytes = range.count() * int64_t{sizeof(float)};
  std::byte* values = processor_.partials.room(sources.count * bytes);
  workspace_.frames.assign(sources.begin(), sources.end());
  for (Frame& frame : workspace_.frames) {
    if (is_partial(frame.form)) continue;
    wire_.value().dequantize(frame.data, range, reinterpret_cast<float*>(values));
    const WirePlan& plan = arithmetic_.wire.value();
    processor_.partials.scale(reinterpret_cast<float*>(values), range.count(),
                              static_cast<float>(plan.host_divisor(frame.sender)) /
                                  static_cast<float>(plan.largest_host_divisor()));
    frame = {std::exchange(values, values + bytes), bytes, Form::kInput};
  }
  return {workspace_.frames.data(), sources.count};
}

}  // namespace narrowcast::collective
