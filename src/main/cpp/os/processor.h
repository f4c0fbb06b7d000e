#pragma once

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace narrowcast::os {

/// On Arm, only the operating system may ask the processor.
inline bool has_crc32c_instruction() {
#if defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#else
  return __builtin_cpu_supports("sse4.2");
#endif
}

}  // namespace narrowcast::os
