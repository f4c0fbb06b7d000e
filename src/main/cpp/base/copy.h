#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace narrowcast {

/// `memcpy` for bulk data, which may lie in a Java array.
///
/// Above about 2 KiB glibc copies with `rep movsb`. On AMD's Zen that is ten times as slow when the
/// target lies a few bytes further into its page than the source, as a large array's elements do.
inline void copy_bytes(void* target, const void* source, size_t bytes) {
  constexpr uintptr_t kPage = 4096;
  constexpr uintptr_t kLeastFastLead = 32;
  constexpr size_t kVectorCopyBytes = 2048;
  const uintptr_t lead =
      (reinterpret_cast<uintptr_t>(target) - reinterpret_cast<uintptr_t>(source)) % kPage;
  const size_t step = lead != 0 && lead < kLeastFastLead ? kVectorCopyBytes : bytes;
  for (size_t done = 0; done < bytes; done += step) {
    std::memcpy(static_cast<std::byte*>(target) + done,
                static_cast<const std::byte*>(source) + done, std::min(step, bytes - done));
  }
}

}  // namespace narrowcast
