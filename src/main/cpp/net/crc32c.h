#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// CRC-32C (RFC 3720), by the processor's instruction where it has one.
namespace narrowcast::net {

/// Continues `crc`, which is the result for the bytes before these, or 0.
uint32_t crc32c(const void* data, size_t bytes, uint32_t crc = 0);

/// The CRC of each of three parts. The first two have `bytes / 24 * 8` bytes each. The instruction
/// takes three cycles and can start in every one, so three CRCs cost the time of one.
std::array<uint32_t, 3> crc32c_of_thirds(const void* data, size_t bytes);

}  // namespace narrowcast::net
