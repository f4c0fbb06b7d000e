#include "os/memory.h"

namespace narrowcast::os {

std::optional<int64_t> resident_bytes() { return std::nullopt; }

void trim_heap() {}

void prefer_huge_pages(void* /*start*/, int64_t /*bytes*/) {}

}  // namespace narrowcast::os
