#include "format/format.h"

namespace narrowcast {
namespace {

#define NARROWCAST_FORMAT_NAME(constant, id, name, ...) name,
constexpr const char* kNames[] = {NCAST_TYPE_TABLE(NARROWCAST_FORMAT_NAME)};
#undef NARROWCAST_FORMAT_NAME

constexpr bool ids_are_positions() {
  for (int id = 0; id < NCAST_TYPE_COUNT; ++id) {
    if (kFormats[id].id != id) return false;
  }
  return true;
}
static_assert(ids_are_positions());

// The vector paths widen through float16, and VIA_FLOAT16 needs every tie to be an even float16.
constexpr bool float8_formats_fit_float16() {
  bool fit = true;
  for (const Format& format : kFormats) {
    if (!format.is_float8()) continue;
    fit = fit && format.exponent_bits >= 2 && format.exponent_bits <= 5 &&
          format.max_exponent() <= 15 && format.min_exponent() >= -22;
  }
  return fit;
}
static_assert(float8_formats_fit_float16());

// What the loops over packed codes take for granted.
constexpr bool packed_formats_are_finite_floats() {
  bool are = true;
  for (const Format& format : kFormats) {
    if (!format.is_packed()) continue;
    are = are && format.is_float() && !format.has_nan() && (format.bits == 4 || format.bits == 6);
  }
  return are;
}
static_assert(packed_formats_are_finite_floats());

int value_bits(const Format& integer) {
  if (integer.kind == Kind::kBool) return 1;
  return integer.kind == Kind::kSigned ? integer.bits - 1 : integer.bits;
}

}  // namespace

const char* name_of(const Format& format) { return kNames[format.id]; }

bool holds_every_value(const Format& wide, const Format& narrow) {
  if (wide.id == narrow.id) return true;
  if (wide.is_complex() != narrow.is_complex()) return false;
  if (narrow.is_integer() || narrow.kind == Kind::kBool) {
    if (wide.is_float()) return wide.fraction_bits + 1 >= value_bits(narrow);
    return wide.is_integer() && value_bits(wide) >= value_bits(narrow) &&
           (wide.kind == Kind::kSigned || narrow.kind != Kind::kSigned);
  }
  return wide.has_infinity() && wide.fraction_bits >= narrow.fraction_bits &&
         wide.max_exponent() >= narrow.max_exponent() &&
         wide.min_exponent() <= narrow.min_exponent();
}

}  // namespace narrowcast
