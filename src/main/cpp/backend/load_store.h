#pragma once

#include <cstdint>

#include "format/exact.h"
#include "format/narrow_codec.h"

/// Reads and casts element `i` of any real format. `index` is its position in the whole call, for
/// stochastic rounding.
namespace narrowcast {

HOST_DEVICE_CALL Exact load_exact(const Format& format, const void* data, int64_t i) {
  return decode(format, load_bits(format, data, i));
}

HOST_DEVICE_CALL void store_exact(const Encoding& encoding, void* data, int64_t i,
                                  const Exact& value, int64_t index) {
  store_bits(encoding.format, data, i, encode(encoding, value, Noise::of(encoding, index)));
}

/// Exact for every format that float64 holds.
HOST_DEVICE double load_double(const Format& format, const void* data, int64_t i) {
  if (format.id == NCAST_FLOAT64) return load<double>(data, i);
  if (format.id == NCAST_FLOAT32) return load<float>(data, i);
  if (format.is_narrow_float()) {
    return NarrowCodec(format).decode(static_cast<uint32_t>(load_bits(format, data, i)));
  }
  return nearest_double(load_exact(format, data, i));
}

HOST_DEVICE void store_double(const Encoding& encoding, void* data, int64_t i, double value,
                              int64_t index) {
  const Format& format = encoding.format;
  if (format.id == NCAST_FLOAT64 && encoding.is_ieee_default()) {
    store(data, i, canonical(value));
  } else if (format.id == NCAST_FLOAT32 && encoding.is_ieee_default()) {
    store(data, i, canonical(static_cast<float>(value)));
  } else if (format.is_narrow_float() && encoding.rounding != Rounding::kStochastic) {
    store_bits(format, data, i, NarrowCodec(encoding).encode(round_to_odd_float(value), 0));
  } else {
    store_exact(encoding, data, i, exact_value(value), index);
  }
}

}  // namespace narrowcast
