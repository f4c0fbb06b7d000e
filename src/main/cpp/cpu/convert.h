#pragma once

#include <cstdint>

#include "backend/backend.h"
#include "cpu/kernels.h"

namespace narrowcast::cpu {

/// The address of element `index`, which starts a byte.
inline const void* element_at(const Format& format, const void* data, int64_t index) {
  return static_cast<const char*>(data) + format.bytes_for(index);
}

inline void* element_at(const Format& format, void* data, int64_t index) {
  return static_cast<char*>(data) + format.bytes_for(index);
}

/// Whether to write `count` elements past the caches, which they would only flush.
inline bool bypasses_cache(const Execution& execution, int64_t count, int64_t element_bytes) {
  return greater(count, execution.whole_count) * element_bytes >= (int64_t{8} << 20);
}

/// Casts real elements on this thread, by the fastest path that the pair has. Even between equal
/// formats NaNs become canonical. The caller holds a `FloatEnvironment`.
void convert(const Kernels& kernels, const Format& format, const void* input,
             const Encoding& encoding, void* output, int64_t count, int64_t first_index = 0,
             bool bypass_cache = false);

void cast(const CastPlan& plan, const void* input, void* output, int64_t count,
          const Execution& execution);

}  // namespace narrowcast::cpu
