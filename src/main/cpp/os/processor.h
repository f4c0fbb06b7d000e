#pragma once

#include <cstdint>

namespace narrowcast::os {

/// How many cores this process may keep busy.
int64_t usable_cores();

/// Names the calling thread for debuggers, where the system has a way.
void name_thread(const char* name);

/// On Arm, only the operating system may ask the processor.
bool has_crc32c_instruction();

/// On x86-64, the widest vectors that the processor has and the system saves. Each stands for all
/// the features that CMakeLists.txt turns on for it.
enum class X86Vectors : uint8_t { kSse2, kAvx2, kAvx512 };
X86Vectors x86_vectors();

}  // namespace narrowcast::os
