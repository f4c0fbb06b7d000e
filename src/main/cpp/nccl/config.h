#pragma once

#include <cstddef>
#include <vector>

#include "base/nccl_abi.h"

namespace narrowcast::nccl {

/// A caller's configuration. The shim reads none of it, and keeps it for real NCCL.
class Config {
 public:
  Config() = default;

  /// Null is the defaults.
  explicit Config(const ncclConfig_t* given);

  /// The same, except that calls always block, as the shim's do. Null for the defaults.
  ncclConfig_t* for_real_nccl() {
    return bytes_.empty() ? nullptr : reinterpret_cast<ncclConfig_t*>(bytes_.data());
  }

 private:
  std::vector<std::byte> bytes_;
};

}  // namespace narrowcast::nccl
