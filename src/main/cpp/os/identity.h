#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace narrowcast::os {

using Nonce = std::array<uint8_t, 16>;

Nonce random_nonce();
std::string to_hex(const Nonce& nonce);

/// Equal for threads that can share memory: they have one kernel, network namespace and user.
std::string host_identity();

}  // namespace narrowcast::os
