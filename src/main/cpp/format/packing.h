#pragma once

#include <cstdint>

#include "format/portability.h"

namespace narrowcast {

/// This many elements of any format fill whole bytes.
constexpr int kLargestPackingUnit = 4;

/// How elements lie in bytes: end to end, low bits first. So two codes of 4 bits fill a byte, and
/// four of 6 bits fill three. The spare bits of a last byte are written as zeros, and never read.
struct Packing {
  int bits;

  /// Whether elements share bytes.
  HOST_DEVICE constexpr bool is_packed() const { return bits < 8; }

  /// The fewest elements that fill whole bytes: 8 over the greatest power of two in `bits`.
  HOST_DEVICE constexpr int unit() const { return is_packed() ? 8 / (bits & -bits) : 1; }

  HOST_DEVICE constexpr bool fills_bytes(int64_t count) const { return count % unit() == 0; }

  /// A part of a byte counts as one.
  HOST_DEVICE constexpr int64_t bytes_for(int64_t count) const {
    return is_packed() ? (count * bits + 7) >> 3 : count * (bits / 8);
  }

  /// Reads a packed code.
  HOST_DEVICE uint32_t load_code(const void* data, int64_t index) const {
    const int64_t byte = index * bits >> 3;
    const auto shift = static_cast<int>(index * bits & 7);
    uint32_t window = load<uint8_t>(data, byte);
    if (shift + bits > 8) window |= uint32_t{load<uint8_t>(data, byte + 1)} << 8;
    return window >> shift & low_bits(bits);
  }

  /// Writes a packed code and clears the rest of its last byte, so one thread writes all the codes
  /// of a unit, in order.
  HOST_DEVICE void store_code(void* data, int64_t index, uint32_t code) const {
    const int64_t byte = index * bits >> 3;
    const auto shift = static_cast<int>(index * bits & 7);
    uint32_t window = (code & low_bits(bits)) << shift;
    if (shift != 0) window |= load<uint8_t>(data, byte) & low_bits(shift);
    store(data, byte, static_cast<uint8_t>(window));
    if (shift + bits > 8) store(data, byte + 1, static_cast<uint8_t>(window >> 8));
  }

 private:
  HOST_DEVICE static constexpr uint32_t low_bits(int count) { return (1U << count) - 1; }
};

}  // namespace narrowcast
