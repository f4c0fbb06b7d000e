#include "nccl/real.h"

#include <dlfcn.h>

#include <cstring>

#include "base/environment.h"
#include "base/log.h"
#include "base/nccl_binding.h"
#include "nccl/errors.h"

namespace narrowcast::nccl::real {
namespace {

constexpr const char* kVariable = "NARROWCAST_NCCL_LIBRARY";

void* load() {
  const auto path = environment_text(kVariable);
  if (!path) {
    fail(NCAST_UNSUPPORTED, "this call is left to real NCCL, and there is none: set ", kVariable,
         " to the path of its libnccl.so.2");
  }
  void* library = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(NCAST_UNSUPPORTED, kVariable, " cannot be loaded: ", dlerror());
  const auto describe =
      reinterpret_cast<decltype(&ncclGetErrorString)>(dlsym(library, "ncclGetErrorString"));
  if (describe == nullptr) fail(NCAST_UNSUPPORTED, kVariable, " is ", *path, ", which is not NCCL");
  if (std::strcmp(describe(NARROWCAST_NCCL_SHIM_CODE), NARROWCAST_NCCL_SHIM_NAME) == 0) {
    fail(NCAST_UNSUPPORTED, kVariable, " is ", *path,
         ", which is this shim; give the whole path of NVIDIA's libnccl.so.2");
  }
  bind_nccl_to_itself(library);
  NARROWCAST_LOG(kInfo, kNccl, -1) << "real NCCL is " << *path;
  return library;
}

void* library() {
  static void* const handle = load();
  return handle;
}

}  // namespace

bool is_named() { return environment_text(kVariable).has_value(); }

void require() { library(); }

void* find(const char* function) {
  void* address = dlsym(library(), function);
  if (address == nullptr) {
    fail(NCAST_UNSUPPORTED, "the NCCL that ", kVariable, " names is too old to have ", function);
  }
  return address;
}

void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  const auto describe = reinterpret_cast<decltype(&ncclGetErrorString)>(find("ncclGetErrorString"));
  const auto explain = reinterpret_cast<decltype(&ncclGetLastError)>(find("ncclGetLastError"));
  throw RealError(result, text("real NCCL failed: ", describe(result), ". ", explain(nullptr)));
}

}  // namespace narrowcast::nccl::real
