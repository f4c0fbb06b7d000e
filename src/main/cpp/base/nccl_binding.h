#pragma once

namespace narrowcast {

/// Points real NCCL's calls of its own exported functions back at itself. The dynamic linker gives
/// them to a preloaded shim, which has the same names. RTLD_DEEPBIND cannot prevent that, since
/// PyTorch has loaded the library before anyone else can.
///
/// `library` is from dlopen. Throws NCAST_UNSUPPORTED if its tables cannot be written.
void bind_nccl_to_itself(void* library);

/// Has that library alone read the environment through `replacement`. It throws likewise.
void replace_getenv(void* library, char* (*replacement)(const char*));

}  // namespace narrowcast
