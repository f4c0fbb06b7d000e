#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// SHA-256 (FIPS 180-4) and HMAC (RFC 2104), so that the library needs no crypto library.
namespace narrowcast::net {

using Digest = std::array<uint8_t, 32>;

Digest sha256(std::string_view message);
Digest hmac_sha256(std::string_view key, std::string_view message);

/// Takes the same time wherever the digests differ.
bool same_digest(const Digest& a, const Digest& b);

}  // namespace narrowcast::net
