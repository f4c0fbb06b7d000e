#pragma once

#include <optional>
#include <string>

namespace narrowcast::nccl {

/// Where unique ids listen, chosen as NCCL would choose. Nothing stands for loopback.
std::optional<std::string> host_to_bind();

}  // namespace narrowcast::nccl
