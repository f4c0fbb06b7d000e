#pragma once

#include "base/nccl_library.h"

/// A function of real NCCL. Throws why there is no real NCCL, or that its release lacks this one.
#define NARROWCAST_REAL(function) \
  ::narrowcast::nccl::real::present(::narrowcast::nccl::real::library().function, #function)

/// Calls such a function, and throws its failure too.
#define NARROWCAST_CALL_REAL(function, ...) \
  ::narrowcast::nccl::real::check(NARROWCAST_REAL(function)(__VA_ARGS__))

/// How the shim calls real NCCL. It has one only if NARROWCAST_NCCL_LIBRARY names it, since the
/// usual name is the shim's own.
namespace narrowcast::nccl::real {

bool is_named();

/// Loads it, or throws why that cannot be done.
const NcclLibrary& library();

[[noreturn]] void refuse_missing(const char* name);

template <class Function>
Function* present(Function* function, const char* name) {
  if (function == nullptr) refuse_missing(name);
  return function;
}

/// Throws a `RealError` with its last error.
void check(ncclResult_t result);

}  // namespace narrowcast::nccl::real
