#include <vector>

#include "abi/arguments.h"
#include "abi/guard.h"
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

struct Scaled {
  Buffer codes;
  Buffer scales;
  Buffer outer_scale;
  Scheme scheme;

  ScaledData data() const { return {codes.data, scales.data, outer_scale.data}; }
};

Shape read_shape(const Buffer& codes, int64_t columns) {
  if (columns < 0 || (codes.count != 0 && (columns == 0 || codes.count % columns != 0))) {
    fail(NCAST_INVALID_ARGUMENT, codes.count, " elements do not make rows of ", columns);
  }
  const Shape shape{codes.count == 0 ? 0 : codes.count / columns, columns};
  if (shape.rows > 1 && !codes.format->packing().fills_bytes(columns)) {
    fail(NCAST_UNSUPPORTED, "rows of ", columns, " ", name_of(*codes.format),
         " codes do not fill whole bytes; pad them to a multiple of ",
         codes.format->packing().unit(), ", or use one row");
  }
  return shape;
}

Buffer read_outer_scale(const ncast_scheme& scheme, const Buffer& codes, const Buffer& scales) {
  const Buffer outer =
      read_buffer(read_options(&scheme, "the scheme").outer_scale, "the outer scale");
  if (outer.format->id != NCAST_FLOAT32 || outer.count != 1) {
    fail(NCAST_INVALID_ARGUMENT, "the outer scale must be one float32, but is ", outer.count,
         " of ", name_of(*outer.format));
  }
  require_same_device(outer, codes);
  require_disjoint(outer, codes);
  require_disjoint(outer, scales);
  return outer;
}

uint32_t read_whole_amax(const ncast_scheme& scheme) {
  const cpu::FloatEnvironment environment;
  const double amax = read_options(&scheme, "the scheme").whole_amax;
  if (amax < 0) fail(NCAST_INVALID_ARGUMENT, "the largest magnitude cannot be ", amax);
  return magnitude_key(static_cast<float>(amax));
}

Scaled read_scaled(const ncast_scaled& given, int64_t columns, const char* role) {
  const Buffer codes = read_buffer(given.codes, role);
  const Shape shape = read_shape(codes, columns);
  const Scheme scheme =
      given.scheme == nullptr ? Scheme::plain(*codes.format) : read_scheme(*given.scheme);
  if (scheme.code.id != codes.format->id) {
    fail(NCAST_INVALID_ARGUMENT, role, " holds ", name_of(*codes.format), ", but its scheme has ",
         name_of(scheme.code), " codes");
  }
  const Buffer none{nullptr, 0, codes.format, codes.device};
  if (!scheme.is_scaled()) return {codes, none, none, scheme};
  const Buffer scales = read_buffer(given.scales, "the buffer of scales");
  const Format& scale_type = kFormats[scheme.scale_format().id];
  const int64_t blocks = scheme.grid_in(shape).count();
  if (scales.format != &scale_type || (scales.count != blocks && codes.count != 0)) {
    fail(NCAST_INVALID_ARGUMENT, role, " needs ", blocks, " scales of ", name_of(scale_type),
         ", but has ", scales.count, " of ", name_of(*scales.format));
  }
  require_same_device(scales, codes);
  require_disjoint(scales, codes);
  return {codes, scales,
          scheme.has_outer_scale() ? read_outer_scale(*given.scheme, codes, scales) : none, scheme};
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
