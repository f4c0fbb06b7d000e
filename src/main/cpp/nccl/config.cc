#include "nccl/config.h"

#include <cstring>

#include "nccl/errors.h"

namespace narrowcast::nccl {

Config::Config(const ncclConfig_t* given) {
  if (given == nullptr) return;
  constexpr size_t kLargest = 4096;
  if (given->magic != NARROWCAST_NCCL_CONFIG_MAGIC || given->size < sizeof *given ||
      given->size > kLargest) {
    fail(NCAST_INVALID_ARGUMENT, "the configuration was not set up with NCCL_CONFIG_INITIALIZER");
  }
  bytes_.resize(given->size);
  std::memcpy(bytes_.data(), given, given->size);
  for_real_nccl()->blocking = 1;
}

}  // namespace narrowcast::nccl
