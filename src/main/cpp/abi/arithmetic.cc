#include <vector>

#include "abi/arguments.h"
#include "abi/guard.h"
#include "abi/scaled_arguments.h"
#include "backend/backend.h"
#include "cpu/float_environment.h"
#include "format/scale.h"

using namespace narrowcast;
using namespace narrowcast::abi;

namespace {

void require_inputs(const void* inputs, int32_t count) {
  if (count < 1 || inputs == nullptr) {
    fail(NCAST_INVALID_ARGUMENT, "a reduction needs at least one input, but has ",
         inputs == nullptr ? 0 : count);
  }
}

Execution execution_of(const CastRequest& request, ncast_stream stream) {
  return {stream, request.first_index, true, request.whole_count};
}

uint32_t read_whole_amax(const ncast_scheme& scheme) {
  const cpu::FloatEnvironment environment;
  const double amax = read_options(&scheme, "the scheme").whole_amax;
  if (amax < 0) fail(NCAST_INVALID_ARGUMENT, "the largest magnitude cannot be ", amax);
  return magnitude_key(static_cast<float>(amax));
}

bool same_scheme(const Scheme& a, const Scheme& b) {
  return a.code.id == b.code.id && a.rule == b.rule && a.block.rows == b.block.rows &&
         a.block.columns == b.block.columns;
}

}  // namespace

ncast_status ncast_cast(const ncast_buffer* input, const ncast_buffer* output,
                        const ncast_cast_options* options, ncast_stream stream) {
  return guard([&] {
    const Buffer from = read_buffer(input, "the input");
    const Buffer to = read_buffer(output, "the output");
    require_alike(from, to);
    require_same_or_disjoint(from, to);
    const CastRequest request = read_cast(options);
    backend_for(to.device).cast(plan_cast(*from.format, *to.format, request, to.device), from.data,
                                to.data, to.count, execution_of(request, stream));
  });
}

ncast_status ncast_reduce(const ncast_buffer* inputs, int32_t input_count,
                          const ncast_buffer* output, const ncast_reduce_options* options,
                          ncast_stream stream) {
  return guard([&] {
    require_inputs(inputs, input_count);
    const Buffer to = read_buffer(output, "the output");
    const Format& type = read_type(inputs[0].type);
    // Most calls have few inputs, and a small call would spend its time in malloc.
    constexpr int kFew = 64;
    const void* few[kFew];
    std::vector<const void*> many(input_count > kFew ? input_count : 0);
    const void** addresses = many.empty() ? few : many.data();
    for (int k = 0; k < input_count; ++k) {
      const Buffer from = read_buffer(&inputs[k], "an input");
      if (from.format != &type) {
        fail(NCAST_INVALID_ARGUMENT, "the inputs' types differ: input 0 is ", name_of(type),
             " and input ", k, " is ", name_of(*from.format));
      }
      require_alike(from, to);
      require_same_or_disjoint(from, to);
      addresses[k] = from.data;
    }
    const ReduceRequest request = read_local_reduction(options);
    const ReducePlan plan = plan_reduction(type, *to.format, input_count, request, to.device);
    backend_for(to.device).reduce(plan, addresses, to.data, to.count,
                                  execution_of(request.cast, stream));
  });
}

ncast_status ncast_reduce_scaled(const ncast_scaled* inputs, int32_t input_count,
                                 const ncast_scaled* output, int64_t columns,
                                 const ncast_reduce_options* options, ncast_stream stream) {
  return guard([&] {
    require_inputs(inputs, input_count);
    require_same_count(read_buffer(inputs[0].codes, "an input"),
                       read_buffer(required(output, "the output").codes, "the output"));
    const Scaled to = read_scaled(*output, columns, "the output");
    const Scheme scheme = read_scaled(inputs[0], columns, "an input").scheme;
    std::vector<ScaledData> data;
    for (int k = 0; k < input_count; ++k) {
      const Scaled from = read_scaled(inputs[k], columns, "an input");
      if (!same_scheme(from.scheme, scheme)) {
        fail(NCAST_INVALID_ARGUMENT, "the schemes of input 0 and input ", k, " differ");
      }
      require_alike(from.codes, to.codes);
      for (const Buffer& read : {from.codes, from.scales, from.outer_scale}) {
        require_disjoint(read, to.codes);
        require_disjoint(read, to.scales);
        require_disjoint(read, to.outer_scale);
      }
      data.push_back(from.data());
    }
    const ReduceRequest request = read_local_reduction(options);
    const int device = to.codes.device;
    ScaledPlan plan = plan_scaled(scheme, to.scheme, input_count, request, device);
    if (to.scheme.has_outer_scale()) plan.whole_amax = read_whole_amax(*output->scheme);
    backend_for(device).reduce_scaled(plan, data.data(), to.data(), read_shape(to.codes, columns),
                                      execution_of(request.cast, stream));
  });
}

ncast_status ncast_check_reduction(int32_t type, int32_t device,
                                   const ncast_reduce_options* options) {
  return guard([&] { check_reduction(read_type(type), read_reduction(options), device); });
}
