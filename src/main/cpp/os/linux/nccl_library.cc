#include "base/nccl_library.h"

#include <dlfcn.h>

#include <cstring>

#include "base/environment.h"
#include "base/error.h"
#include "base/log.h"
#include "base/nccl_binding.h"

namespace narrowcast {
namespace {

/// Release 2.14.0, the first with all the functions that are called.
constexpr int kOldestVersion = 21400;

constexpr const char* kUsualName = "libnccl.so.2";

NcclLibrary look_up(void* handle) {
  NcclLibrary library{};
#define NARROWCAST_NCCL_LOOKUP(result, name, parameters) \
  library.name = reinterpret_cast<decltype(library.name)>(dlsym(handle, #name));
  NARROWCAST_NCCL_FUNCTIONS(NARROWCAST_NCCL_LOOKUP)
#undef NARROWCAST_NCCL_LOOKUP
  return library;
}

/// Null if the library will do.
const char* flaw_of(const NcclLibrary& library) {
  int version = 0;
  if (library.ncclGetVersion != nullptr) library.ncclGetVersion(&version);
  if (version < kOldestVersion) return "is not NCCL 2.14 or later";
  const bool is_shim = std::strcmp(library.ncclGetErrorString(NARROWCAST_NCCL_SHIM_CODE),
                                   NARROWCAST_NCCL_SHIM_NAME) == 0;
  return is_shim ? "is Narrowcast's own shim, and real NCCL is needed" : nullptr;
}

NcclLibrary load() {
  const std::string advice =
      text("; set ", NcclLibrary::kVariable, " to the whole path of NVIDIA's ", kUsualName);
  const std::string file = environment_text(NcclLibrary::kVariable).value_or(kUsualName);
  void* const handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail(NCAST_UNSUPPORTED, "NCCL cannot be loaded: ", dlerror(), advice);
  const NcclLibrary library = look_up(handle);
  if (const char* flaw = flaw_of(library)) fail(NCAST_UNSUPPORTED, file, " ", flaw, advice);
  bind_nccl_to_itself(handle);
  NARROWCAST_LOG(kInfo, kNccl, -1) << "real NCCL is " << file;
  return library;
}

}  // namespace

const NcclLibrary& NcclLibrary::get() {
  static const NcclLibrary library = load();
  return library;
}

const NcclLibrary& NcclLibrary::of_caller() {
  static const NcclLibrary library = [] {
    void* const handle = dlopen(kUsualName, RTLD_NOW | RTLD_NOLOAD);
    return handle != nullptr && flaw_of(look_up(handle)) == nullptr ? look_up(handle) : get();
  }();
  return library;
}

void NcclLibrary::check(ncclResult_t result, const char* action) const {
  if (result == ncclSuccess) return;
  fail(NCAST_DEVICE_FAILED, action, " failed in NCCL: ", ncclGetErrorString(result), ". ",
       ncclGetLastError(nullptr));
}

}  // namespace narrowcast
