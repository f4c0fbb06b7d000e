#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// Hashing, by the system's own library. On Linux that is OpenSSL.
namespace narrowcast::os {

using Digest = std::array<uint8_t, 32>;

Digest sha256(std::string_view message);

Digest hmac_sha256(const Digest& key, std::string_view message);

/// Takes the same time wherever the digests differ.
bool same_digest(const Digest& a, const Digest& b);

}  // namespace narrowcast::os
