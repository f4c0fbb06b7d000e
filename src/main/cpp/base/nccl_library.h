#pragma once

#include "base/nccl_abi.h"

namespace narrowcast {

/// Real NCCL, for the core's transport and the shim's fallback alike. It is loaded when it is first
/// needed, and its symbols stay local. A function that its release lacks is null.
struct NcclLibrary {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration.
#define NARROWCAST_NCCL_MEMBER(result, name, parameters) result(*name) parameters;
  NARROWCAST_NCCL_FUNCTIONS(NARROWCAST_NCCL_MEMBER)
#undef NARROWCAST_NCCL_MEMBER

  /// The environment variable that holds its path.
  static constexpr const char* kVariable = "NARROWCAST_NCCL_LIBRARY";

  /// Loads what `kVariable` names, or libnccl.so.2. Throws NCAST_UNSUPPORTED if that is missing,
  /// too old, or the shim.
  static const NcclLibrary& get();

  /// The one that made a caller's communicator: the process's own libnccl.so.2, unless that is the
  /// shim or there is none.
  static const NcclLibrary& of_caller();

  /// Throws an `Error` that says `action` failed, and why.
  void check(ncclResult_t result, const char* action) const;
};

}  // namespace narrowcast
