#include "nccl/real.h"

#include "base/environment.h"
#include "nccl/errors.h"

namespace narrowcast::nccl::real {

bool is_named() { return environment_text(NcclLibrary::kVariable).has_value(); }

const NcclLibrary& library() {
  static const NcclLibrary* const loaded = [] {
    if (!is_named()) {
      fail(NCAST_UNSUPPORTED, "this call is left to real NCCL, and there is none: set ",
           NcclLibrary::kVariable, " to the path of its libnccl.so.2");
    }
    return &NcclLibrary::get();
  }();
  return *loaded;
}

void refuse_missing(const char* name) {
  fail(NCAST_UNSUPPORTED, "the NCCL that ", NcclLibrary::kVariable, " names is too old to have ",
       name);
}

void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  throw RealError(result, text("real NCCL failed: ", NARROWCAST_REAL(ncclGetErrorString)(result),
                               ". ", NARROWCAST_REAL(ncclGetLastError)(nullptr)));
}

}  // namespace narrowcast::nccl::real
