#pragma once

#include <cstdint>

#include "format/encoding.h"
#include "format/format.h"

/// The converter that defines every cast: any real format to its exact value, and from there to any
/// other. It uses integers only. Faster paths exist for common pairs and must give its bits.
namespace narrowcast {

enum class Category : uint8_t { kZero, kFinite, kInfinite, kNan };

/// A real value. A finite one is `significand` * 2^`exponent`.
struct Exact {
  Category category;
  bool negative;
  int exponent;
  Uint128 significand;

  HOST_DEVICE static Exact of(bool negative, Uint128 significand, int exponent = 0) {
    return {significand == 0 ? Category::kZero : Category::kFinite, negative, exponent,
            significand};
  }

  HOST_DEVICE static Exact of(Int128 integer) {
    const auto bits = static_cast<Uint128>(integer);
    return of(integer < 0, integer < 0 ? -bits : bits);
  }

  /// The quotient in 128 bits, whose last is set if any further one is.
  HOST_DEVICE static Exact ratio(Int128 dividend, uint32_t divisor) {
    const Exact whole = of(dividend);
    if (dividend == 0) return whole;
    const int lift = 127 - highest_bit(whole.significand);
    const Uint128 lifted = whole.significand << lift;
    const Uint128 quotient = lifted / divisor;
    const int room = 127 - highest_bit(quotient);  // At most the divisor's 32 bits.
    const uint64_t rest = static_cast<uint64_t>(lifted - quotient * divisor) << room;
    return of(whole.negative, quotient << room | rest / divisor | (rest % divisor != 0 ? 1 : 0),
              -lift - room);
  }

  HOST_DEVICE static Exact nan() { return {Category::kNan, false, 0, 0}; }
  HOST_DEVICE static Exact infinity(bool negative) { return {Category::kInfinite, negative, 0, 0}; }
};

namespace exact_detail {

/// x87 stores the leading bit that other formats imply. Codes here never have it.
HOST_DEVICE Uint128 from_x87(Uint128 stored) {
  const auto significand = static_cast<uint64_t>(stored);
  const auto head = static_cast<uint32_t>(stored >> 64) & 0xFFFF;
  const bool leading = (significand >> 63) != 0;
  const bool subnormal = (head & 0x7FFF) == 0;
  if (!leading && !subnormal) return format_of<NCAST_FLOAT80>().nan_code<Uint128>();
  return (Uint128{head + (leading && subnormal ? 1 : 0)} << 63) | (significand << 1 >> 1);
}

HOST_DEVICE Uint128 to_x87(Uint128 code) {
  const Uint128 head = code >> 63;
  const uint64_t leading = (head & 0x7FFF) != 0 ? uint64_t{1} << 63 : 0;
  return (head << 64) | leading | (static_cast<uint64_t>(code) << 1 >> 1);
}

HOST_DEVICE Exact decode_float(const Format& format, Uint128 code) {
  const auto sign_bit = format.sign_bit<Uint128>();
  const auto largest = format.largest_code<Uint128>();
  const bool negative = (code & sign_bit) != 0;
  const Uint128 magnitude = code & (sign_bit - 1);
  if (magnitude == largest + 1 && format.has_infinity()) return Exact::infinity(negative);
  if (magnitude > largest || (code == sign_bit && !format.has_minus_zero())) return Exact::nan();
  const int binade = greater(static_cast<int>(magnitude >> format.fraction_bits) - 1, 0);
  return Exact::of(negative, magnitude - (static_cast<Uint128>(binade) << format.fraction_bits),
                   format.min_exponent() + binade);
}

/// Whether to step away from zero, given the dropped bits as a fraction of 2^128.
HOST_DEVICE bool rounds_up(Rounding rounding, Uint128 dropped, bool odd, uint32_t noise) {
  const Uint128 half = Uint128{1} << 127;
  if (rounding == Rounding::kTowardZero) return false;
  if (rounding == Rounding::kStochastic) return ((dropped >> 96) + noise) >> 32 != 0;
  if (rounding == Rounding::kNearestEven && dropped == half) return odd;
  return dropped >= half;
}

/// The code of a finite value's magnitude; above the largest code if it is too large.
HOST_DEVICE Uint128 round_magnitude(const Format& format, Rounding rounding, const Exact& value,
                                    uint32_t noise) {
  const int top = highest_bit(value.significand) + value.exponent;
  if (top > format.max_exponent()) return format.sign_bit<Uint128>();
  const int quantum = greater(top - format.fraction_bits, format.min_exponent());
  const int shift = quantum - value.exponent;
  const Uint128 binade = static_cast<Uint128>(quantum - format.min_exponent())
                         << format.fraction_bits;
  if (shift <= 0) return binade + (value.significand << -shift);
  const Uint128 kept = shift < 128 ? value.significand >> shift : 0;
  const Uint128 dropped = shift <= 128 ? value.significand << (128 - shift)
                                       : value.significand >> lesser(shift - 128, 127);
  return binade + kept + (rounds_up(rounding, dropped, (kept & 1) != 0, noise) ? 1 : 0);
}

HOST_DEVICE Uint128 encode_float(const Encoding& encoding, const Exact& value, uint32_t noise) {
  const Format& format = encoding.format;
  if (value.category == Category::kNan) return format.nan_code<Uint128>();
  const Uint128 sign = value.negative ? format.sign_bit<Uint128>() : 0;
  if (value.category != Category::kInfinite) {
    const auto largest = format.largest_code<Uint128>();
    Uint128 magnitude = value.category == Category::kZero
                            ? 0
                            : round_magnitude(format, encoding.rounding, value, noise);
    if (encoding.rounding == Rounding::kTowardZero) magnitude = lesser(magnitude, largest);
    if (magnitude == 0 && !format.has_minus_zero()) return 0;
    if (magnitude <= largest) return sign | magnitude;
  }
  return (encoding.overflows_to_nan() ? 0 : sign) | encoding.overflow_code<Uint128>();
}

/// Truncates and saturates.
HOST_DEVICE Uint128 encode_integer(const Format& format, const Exact& value) {
  if (value.category == Category::kZero || value.category == Category::kNan) return 0;
  const bool is_signed = format.kind == Kind::kSigned;
  const Uint128 highest = (Uint128{1} << (format.bits - (is_signed ? 1 : 0))) - 1;
  Uint128 magnitude = highest + 1;
  if (value.category == Category::kFinite && highest_bit(value.significand) + value.exponent < 64) {
    if (value.exponent <= -128) return 0;
    magnitude = value.exponent < 0 ? value.significand >> -value.exponent
                                   : value.significand << value.exponent;
  }
  if (!value.negative) return lesser(magnitude, highest);
  return is_signed ? -lesser(magnitude, highest + 1) : 0;
}

}  // namespace exact_detail

/// The value of an element's stored bits.
HOST_DEVICE Exact decode(const Format& format, Uint128 bits) {
  switch (format.kind) {
    case Kind::kBool:
      return Exact::of(false, bits != 0 ? 1 : 0);
    case Kind::kUnsigned:
      return Exact::of(false, bits);
    case Kind::kSigned:
      return Exact::of(static_cast<Int128>(bits << (128 - format.bits)) >> (128 - format.bits));
    case Kind::kScale:
      return bits == 0xFF ? Exact::nan()
                          : Exact::of(false, 1, static_cast<int>(bits) - format.bias);
    default:
      return exact_detail::decode_float(
          format, format.id == NCAST_FLOAT80 ? exact_detail::from_x87(bits) : bits);
  }
}

/// The bits to store for `value`. Those past the format's width are unspecified.
HOST_DEVICE Uint128 encode(const Encoding& encoding, Exact value, uint32_t noise) {
  const Format& format = encoding.format;
  if (format.kind == Kind::kBool) return value.category != Category::kZero ? 1 : 0;
  if (format.is_integer()) return exact_detail::encode_integer(format, value);
  if (encoding.rounding == Rounding::kViaFloat16) {
    const Encoding half = Encoding::nearest(format_of<NCAST_FLOAT16>());
    value = exact_detail::decode_float(half.format, exact_detail::encode_float(half, value, 0));
  }
  const Uint128 code = exact_detail::encode_float(encoding, value, noise);
  return format.id == NCAST_FLOAT80 ? exact_detail::to_x87(code) : code;
}

HOST_DEVICE Exact exact_value(double value) {
  return exact_detail::decode_float(format_of<NCAST_FLOAT64>(), bit_cast<uint64_t>(value));
}

HOST_DEVICE double nearest_double(const Exact& value) {
  const Encoding encoding = Encoding::nearest(format_of<NCAST_FLOAT64>());
  return bit_cast<double>(static_cast<uint64_t>(exact_detail::encode_float(encoding, value, 0)));
}

HOST_DEVICE Uint128 load_bits(const Format& format, const void* data, int64_t index) {
  if (format.is_packed()) return format.packing().load_code(data, index);
  switch (format.bits) {
    case 8:
      return load<uint8_t>(data, index);
    case 16:
      return load<uint16_t>(data, index);
    case 32:
      return load<uint32_t>(data, index);
    case 64:
      return load<uint64_t>(data, index);
    default:
      return load<Uint128>(data, index);
  }
}

/// One thread writes all the elements of a `Packing::unit`, in order.
HOST_DEVICE void store_bits(const Format& format, void* data, int64_t index, Uint128 bits) {
  if (format.is_packed()) {
    return format.packing().store_code(data, index, static_cast<uint32_t>(bits));
  }
  switch (format.bits) {
    case 8:
      return store(data, index, static_cast<uint8_t>(bits));
    case 16:
      return store(data, index, static_cast<uint16_t>(bits));
    case 32:
      return store(data, index, static_cast<uint32_t>(bits));
    case 64:
      return store(data, index, static_cast<uint64_t>(bits));
    default:
      return store(data, index, bits);
  }
}

}  // namespace narrowcast
