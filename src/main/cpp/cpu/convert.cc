#include "cpu/convert.h"

#include <cstring>

#include "backend/element.h"
#include "base/copy.h"
#include "cpu/threads.h"
#include "format/native.h"

namespace narrowcast::cpu {
namespace {

constexpr const Format& kFloat32 = kFormats[NCAST_FLOAT32];

/// Whether float64 holds enough of each input to decide its cast.
bool passes_through_double(const Format& format, const Encoding& encoding) {
  const Format& target = encoding.format;
  const bool default_rules = !target.is_float() || encoding.is_ieee_default();
  if (format.is_integer() && format.bits == 64) {
    return default_rules && (target.is_float() ? target.id == NCAST_FLOAT64 : target.bits < 64);
  }
  if (!is_native(format) && !format.is_narrow_float()) return false;
  if (!target.is_narrow_float()) return is_native(target) && default_rules;
  return encoding.rounding != Rounding::kStochastic || holds_every_value(kFloat32, format);
}

/// Up to `kBlock` elements: a narrow float meets the others as float32, and those meet as float64.
void convert_block(const Kernels& kernels, const Format& format, const void* input,
                   const Encoding& encoding, void* output, int64_t count, int64_t first_index) {
  alignas(64) float floats[kBlock];
  alignas(64) double doubles[kBlock];
  const Format* held = &format;
  if (held->is_narrow_float()) {
    if (has_vector_path(format)) {
      convert(kernels, format, input, Encoding::nearest(kFloat32), floats, count);
    } else {
      kernels.decode(format, input, floats, count);
    }
    input = floats;
    held = &kFloat32;
  }
  const bool ends_as_float32 = encoding.format.is_narrow_float() || has_vector_path(encoding);
  if (held->id != NCAST_FLOAT32 || !ends_as_float32) {
    if (held->id != NCAST_FLOAT64) {
      kernels.to_double(*held, input, doubles, count);
      input = doubles;
    }
    if (!encoding.format.is_narrow_float()) {
      return kernels.from_double(encoding.format, input, output, count);
    }
    kernels.to_odd_float(input, floats, count);
    input = floats;
  }
  if (!has_vector_path(encoding))
    return kernels.encode(encoding, input, output, count, first_index);
  convert(kernels, kFloat32, input, encoding, output, count, first_index);
}

}  // namespace

void convert(const Kernels& kernels, const Format& format, const void* input,
             const Encoding& encoding, void* output, int64_t count, int64_t first_index,
             bool bypass_cache) {
  if (has_vector_path(format) && has_vector_path(encoding)) {
    kernels.sum({format, encoding, &input, 1, 1, output, first_index, bypass_cache}, 0, count);
  } else if (format.is_integer() && format.id == encoding.format.id) {
    std::memmove(output, input, format.bytes_for(count));
  } else if (passes_through_double(format, encoding)) {
    for (int64_t at = 0; at < count; at += kBlock) {
      convert_block(kernels, format, element_at(format, input, at), encoding,
                    element_at(encoding.format, output, at), lesser(kBlock, count - at),
                    first_index + at);
    }
  } else {
    for (int64_t i = 0; i < count; ++i) {
      store_exact(encoding, output, i, load_exact(format, input, i), first_index + i);
    }
  }
}

void cast(const CastPlan& plan, const void* input, void* output, int64_t count,
          const Execution& execution) {
  const Kernels& table = kernels();
  const Format& target = plan.output.format;
  const int parts = plan.output_parts;
  const bool bypass = bypasses_cache(execution, count, target.bytes_for(parts));
  const int64_t unit_bytes = parts * (plan.input.bytes_for(1) + target.bytes_for(1));
  for_each_range(count, unit_bytes, kBlock, execution, [&](int64_t begin, int64_t end) {
    if (plan.input_parts != parts) {
      for (int64_t i = begin; i < end; ++i)
        cast_element(plan, input, output, i, execution.first_index);
      return;
    }
    const void* from = element_at(plan.input, input, begin * parts);
    void* to = element_at(target, output, begin * parts);
    const int64_t size = (end - begin) * parts;
    if (!plan.is_copy) {
      convert(table, plan.input, from, plan.output, to, size,
              (execution.first_index + begin) * parts, bypass);
    } else if (from != to) {
      copy_bytes(to, from, target.bytes_for(size));
    }
  });
}

}  // namespace narrowcast::cpu
