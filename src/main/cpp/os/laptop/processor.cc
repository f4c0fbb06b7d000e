#include "os/processor.h"

#include <algorithm>
#include <thread>

namespace narrowcast::os {

int64_t usable_cores() { return std::max(std::thread::hardware_concurrency(), 1U); }

void name_thread(const char* /*name*/) {}

#if defined(__aarch64__)
// Every one of Apple's processors has it.
bool has_crc32c_instruction() { return true; }
#endif

}  // namespace narrowcast::os
