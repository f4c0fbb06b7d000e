#pragma once

#include <cstdint>

namespace narrowcast::os {

/// How many cores this process may keep busy.
int64_t usable_cores();

/// Names the calling thread for debuggers, where the system has a way.
void name_thread(const char* name);

/// On Arm, only the operating system may ask the processor.
bool has_crc32c_instruction();

}  // namespace narrowcast::os
