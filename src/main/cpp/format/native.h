#pragma once

#include <cstdint>
#include <type_traits>

#include "format/format.h"
#include "format/narrow_codec.h"
#include "format/operator.h"

/// The formats that every CPU and GPU computes in: the integers, float32 and float64.
namespace narrowcast {

HOST_DEVICE constexpr bool is_native(const Format& format) {
  return format.kind == Kind::kBool || format.is_integer() || format.id == NCAST_FLOAT32 ||
         format.id == NCAST_FLOAT64;
}

/// Calls `body(T{})` with the C++ type of a native format. A bool is a `uint8_t`.
template <class Body>
[[gnu::always_inline]] inline void with_native_type(const Format& format, const Body& body) {
  switch (format.id) {
    case NCAST_INT8:
      return body(int8_t{});
    case NCAST_INT16:
      return body(int16_t{});
    case NCAST_UINT16:
      return body(uint16_t{});
    case NCAST_INT32:
      return body(int32_t{});
    case NCAST_UINT32:
      return body(uint32_t{});
    case NCAST_INT64:
      return body(int64_t{});
    case NCAST_UINT64:
      return body(uint64_t{});
    case NCAST_FLOAT32:
      return body(float{});
    case NCAST_FLOAT64:
      return body(double{});
    default:
      return body(uint8_t{});
  }
}

/// The type to compute `kOp` of `T` in. Only min and max see a sign, so the rest share their code.
template <Operator kOp, class T>
using OperandOf = typename std::conditional_t<std::is_integral_v<T> && kOp != Operator::kMin &&
                                                  kOp != Operator::kMax,
                                              std::make_unsigned<T>, std::common_type<T>>::type;

/// A cast with the default rules: nearest-even for a float; truncate and saturate for an integer.
template <class T>
HOST_DEVICE T cast_double(double value) {
  if constexpr (std::is_floating_point_v<T>) {
    return canonical(static_cast<T>(value));
  } else {
    constexpr T kHighest =
        static_cast<T>(~uint64_t{0} >> (64 - 8 * sizeof(T) + std::is_signed_v<T>));
    constexpr auto kLowest = static_cast<double>(static_cast<T>(~kHighest));
    constexpr auto kLimit = static_cast<double>(kHighest);
    const double clamped = greater(value == value ? value : 0, kLowest);
    // The highest 64-bit integers round up as doubles, and converting that back is undefined.
    if constexpr (sizeof(T) == 8) return clamped >= kLimit ? kHighest : static_cast<T>(clamped);
    return static_cast<T>(lesser(clamped, kLimit));
  }
}

}  // namespace narrowcast
