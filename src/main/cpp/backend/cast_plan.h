#pragma once

#include <cstdint>

#include "format/encoding.h"
#include "format/format.h"

namespace narrowcast {

/// A cast as the caller asked for it, defaults unresolved.
struct CastRequest {
  Rounding rounding = Rounding::kDefault;
  Overflow overflow = Overflow::kDefault;
  uint64_t seed = 0;
  int64_t first_index = 0;
  int64_t whole_count = 0;
};

/// A checked cast. Plain data, so that a GPU kernel can take it by value.
///
/// Its formats are real: complex data is two parts for each element counted.
struct CastPlan {
  Format input;
  Encoding output;
  uint8_t input_parts;
  uint8_t output_parts;
  /// Whether the cast keeps every bit, NaN payloads included.
  bool is_copy;
};

/// Resolves `request` for one target; `fallback` stands in for the default rounding.
Encoding plan_encoding(const Format& target, const CastRequest& request, Rounding fallback);

/// Throws NCAST_UNSUPPORTED if `device` can compute nothing in `format`.
void require_type_on_device(const Format& format, int device);

/// Throws NCAST_UNSUPPORTED for a cast that does not exist on `device`.
CastPlan plan_cast(const Format& input, const Format& output, const CastRequest& request,
                   int device);

}  // namespace narrowcast
