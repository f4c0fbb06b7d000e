#include "abi/scaled_arguments.h"

#include "abi/arguments.h"

namespace narrowcast::abi {
namespace {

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

}  // namespace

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

}  // namespace narrowcast::abi
