#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels.h"

/// Writes any float64 values in few bytes and loses nothing, if neighbours are of like magnitude
/// and have few bits, as sums of narrow numbers do.
///
/// A group of `kTermGroup` values starts with 16 bits: an exponent (11), a width in nibbles (4),
/// and whether escapes follow. Then come integers of that width, which are multiples of the
/// exponent's unit, in planes of 32, 16, 8 and 4 bits. An escape corrects one value: the few that
/// have bits below the unit, and -0, NaN and the infinities.
namespace narrowcast::cpu::NARROWCAST_TARGET {
namespace terms {

constexpr int kCount = kTermGroup;
constexpr int kMostNibbles = 12;
/// The width that stands for float64 values as they are.
constexpr int kUnpacked = 15;
constexpr uint64_t kSign = uint64_t{1} << 63;
constexpr uint64_t kInfinity = uint64_t{0x7FF} << 52;

/// An escape's first byte has the value's index, one of these, and whether another escape follows.
enum Escape : uint8_t { kAddShort, kAddFloat, kReplace, kMinusZero };
constexpr int kEscapeBytes[] = {2, 4, 8, 0};
constexpr uint8_t kHasNext = 0x80;

/// Integers of a width, as multiples of a unit. In `offset` + x the last bit is worth one unit, so
/// the addition rounds x to the grid and leaves it, biased by half the range, in the low bits.
struct Grid {
  Grid(uint64_t exponent, int nibbles)
      : base(exponent << 52), offset(bit_cast<double>(base + (uint64_t{1} << (4 * nibbles - 1)))) {}

  uint64_t integer_of(double value) const { return bit_cast<uint64_t>(value + offset) - base; }
  double value_of(uint64_t integer) const { return bit_cast<double>(base + integer) - offset; }

  /// A remainder is stored as a fraction of the unit, which float32's range then covers.
  float fraction_of(double rest) const {
    return static_cast<float>(rest / bit_cast<double>(base) * 0x1p52);
  }
  double rest_of(float fraction) const { return fraction * 0x1p-52 * bit_cast<double>(base); }

  uint64_t base;
  double offset;
};

template <class Word>
std::byte* write_plane(uint64_t (&integers)[kCount], std::byte* __restrict out) {
  for (int i = 0; i < kCount; ++i) {
    store(out, i, static_cast<Word>(integers[i]));
    integers[i] >>= 8 * sizeof(Word);
  }
  return out + kCount * sizeof(Word);
}

template <class Word>
const std::byte* read_plane(const std::byte* __restrict in, uint64_t (&integers)[kCount],
                            int& shift) {
  for (int i = 0; i < kCount; ++i) integers[i] |= uint64_t{load<Word>(in, i)} << shift;
  shift += 8 * sizeof(Word);
  return in + kCount * sizeof(Word);
}

inline std::byte* write_planes(uint64_t (&integers)[kCount], int nibbles,
                               std::byte* __restrict out) {
  if ((nibbles & 8) != 0) out = write_plane<uint32_t>(integers, out);
  if ((nibbles & 4) != 0) out = write_plane<uint16_t>(integers, out);
  if ((nibbles & 2) != 0) out = write_plane<uint8_t>(integers, out);
  if ((nibbles & 1) == 0) return out;
  for (int i = 0; i < kCount / 2; ++i) {
    store(out, i, static_cast<uint8_t>((integers[i] & 15) | integers[i + kCount / 2] << 4));
  }
  return out + kCount / 2;
}

inline void read_planes(const std::byte* __restrict in, int nibbles, uint64_t (&integers)[kCount]) {
  int shift = 0;
  if ((nibbles & 8) != 0) in = read_plane<uint32_t>(in, integers, shift);
  if ((nibbles & 4) != 0) in = read_plane<uint16_t>(in, integers, shift);
  if ((nibbles & 2) != 0) in = read_plane<uint8_t>(in, integers, shift);
  if ((nibbles & 1) == 0) return;
  for (int i = 0; i < kCount / 2; ++i) {
    const uint64_t pair = load<uint8_t>(in, i);
    integers[i] |= (pair & 15) << shift;
    integers[i + kCount / 2] |= pair >> 4 << shift;
  }
}

/// Corrects `kept`, which the planes give for value `i`.
inline std::byte* write_escape(const Grid& grid, int i, double value, double kept, bool has_next,
                               std::byte* out) {
  const float fraction = grid.fraction_of(value - kept);
  const auto bits = bit_cast<uint32_t>(fraction);
  Escape kind = (bits & 0xFFFF) == 0 ? kAddShort : kAddFloat;
  if (kept + grid.rest_of(fraction) != value) kind = kReplace;
  if (bit_cast<uint64_t>(value) == kSign) kind = kMinusZero;
  store(out++, 0, static_cast<uint8_t>(i | kind << 5 | (has_next ? kHasNext : 0)));
  if (kind == kReplace) store(out, 0, value);
  if (kind == kAddFloat) store(out, 0, bits);
  if (kind == kAddShort) store(out, 0, static_cast<uint16_t>(bits >> 16));
  return out + kEscapeBytes[kind];
}

/// The width that takes the fewest bytes, where `widest` has the exponent of `kMostNibbles`.
inline int choose_nibbles(const double* __restrict values, uint64_t widest) {
  // An escape takes about a quarter of what a nibble more for all takes.
  constexpr int kEscapesPerNibble = 4;
  constexpr int kUnpackedCost = 16 * kEscapesPerNibble;
  const Grid grid(widest, kMostNibbles);
  uint64_t low_bits[kCount];
  uint64_t any = 0;
  for (int i = 0; i < kCount; ++i) {
    const uint64_t integer = grid.integer_of(values[i]);
    low_bits[i] = integer | (grid.value_of(integer) != values[i] ? 1 : 0);
    any |= low_bits[i];
  }
  const int spare = lesser(__builtin_ctzll(any | kSign) / 4, kMostNibbles - 1);
  int best = kMostNibbles - spare;
  int least = best * kEscapesPerNibble;
  if ((any & 1) != 0) {
    best = kUnpacked;
    least = kUnpackedCost;
  }
  for (int cut = spare + 1; cut < kMostNibbles; ++cut) {
    const uint64_t mask = (uint64_t{1} << 4 * cut) - 1;
    int64_t escapes = 0;
    for (int i = 0; i < kCount; ++i) escapes += (low_bits[i] & mask) != 0 ? 1 : 0;
    const int cost = (kMostNibbles - cut) * kEscapesPerNibble + static_cast<int>(escapes);
    // Escapes take time as well, and they about double with each bit that is cut.
    if (escapes > 3 * kEscapesPerNibble) break;
    if (cost < least) {
      least = cost;
      best = kMostNibbles - cut;
    }
    if (escapes > kEscapesPerNibble) break;
  }
  return best;
}

inline std::byte* pack_group(const double* __restrict values, std::byte* __restrict out) {
  int64_t largest = 0;
  uint64_t any = 0;
  for (int i = 0; i < kCount; ++i) {
    const auto magnitude = static_cast<int64_t>(bit_cast<uint64_t>(values[i]) & ~kSign);
    largest =
        greater<int64_t>(largest, magnitude < static_cast<int64_t>(kInfinity) ? magnitude : 0);
    any |= bit_cast<uint64_t>(values[i]);
  }
  if (any == 0) {
    store(out, 0, uint16_t{0});
    return out + 2;
  }
  // Every value is below 2^(top + 1), and the integers have a sign.
  const int top = largest == 0 ? 1023 : static_cast<int>(largest >> 52);
  const auto exponent_of = [&](int nibbles) {
    return static_cast<uint64_t>(top + 54 - 4 * nibbles);
  };
  const bool has_grids = top != 0 && exponent_of(1) < 0x7FE;
  const int nibbles = has_grids ? choose_nibbles(values, exponent_of(kMostNibbles)) : kUnpacked;
  if (nibbles == kUnpacked) {
    store(out, 0, uint16_t{kUnpacked << 11});
    __builtin_memcpy(out + 2, values, sizeof(double) * kCount);
    return out + 2 + sizeof(double) * kCount;
  }

  const Grid grid(exponent_of(nibbles), nibbles);
  const uint64_t mask = (uint64_t{1} << 4 * nibbles) - 1;
  uint64_t integers[kCount];
  double kept[kCount];
  uint64_t escapes = 0;
  for (uint64_t i = 0; i < kCount; ++i) {
    integers[i] = grid.integer_of(values[i]) & mask;
    kept[i] = grid.value_of(integers[i]);
    escapes |= static_cast<uint64_t>(bit_cast<uint64_t>(kept[i]) != bit_cast<uint64_t>(values[i]))
               << i;
  }
  store(out, 0,
        static_cast<uint16_t>(exponent_of(nibbles) | nibbles << 11 | (escapes != 0 ? 1 << 15 : 0)));
  out = write_planes(integers, nibbles, out + 2);
  while (escapes != 0) {
    const int i = __builtin_ctzll(escapes);
    escapes &= escapes - 1;
    out = write_escape(grid, i, values[i], kept[i], escapes != 0, out);
  }
  return out;
}

inline const std::byte* unpack_group(const std::byte* __restrict in, const std::byte* end,
                                     double* __restrict values) {
  if (end - in < 2) return nullptr;
  const uint16_t head = load<uint16_t>(in, 0);
  const int nibbles = head >> 11 & 15;
  const int64_t bytes = (nibbles == kUnpacked ? 16 : nibbles) * kCount / 2;
  in += 2;
  if (end - in < bytes) return nullptr;
  if (nibbles == kUnpacked || nibbles == 0) {
    for (int i = 0; i < kCount; ++i) values[i] = nibbles == 0 ? 0 : load<double>(in, i);
    return in + bytes;
  }
  const Grid grid(head & 0x7FF, nibbles);
  uint64_t integers[kCount] = {};
  read_planes(in, nibbles, integers);
  in += bytes;
  for (int i = 0; i < kCount; ++i) values[i] = grid.value_of(integers[i]);
  for (bool has_next = head >> 15 != 0; has_next;) {
    if (in == end) return nullptr;
    const auto first = load<uint8_t>(in++, 0);
    const int kind = first >> 5 & 3;
    if (end - in < kEscapeBytes[kind]) return nullptr;
    double& value = values[first & 31];
    if (kind == kAddShort)
      value += grid.rest_of(bit_cast<float>(uint32_t{load<uint16_t>(in, 0)} << 16));
    if (kind == kAddFloat) value += grid.rest_of(load<float>(in, 0));
    if (kind == kReplace) value = load<double>(in, 0);
    if (kind == kMinusZero) value = -0.0;
    in += kEscapeBytes[kind];
    has_next = (first & kHasNext) != 0;
  }
  return in;
}

}  // namespace terms

inline std::byte* pack_terms(const double* values, int64_t count, std::byte* out) {
  for (int64_t at = 0; at < count; at += kTermGroup) out = terms::pack_group(values + at, out);
  return out;
}

inline const std::byte* unpack_terms(const std::byte* in, const std::byte* end, double* values,
                                     int64_t count) {
  for (int64_t at = 0; at < count && in != nullptr; at += kTermGroup) {
    in = terms::unpack_group(in, end, values + at);
  }
  return in;
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
