#pragma once

#include "base/nccl_abi.h"

/// Calls a function of real NCCL, and throws its failure, or why there is no real NCCL.
#define NARROWCAST_CALL_REAL(function, ...)                                \
  ::narrowcast::nccl::real::check(reinterpret_cast<decltype(&(function))>( \
      ::narrowcast::nccl::real::find(#function))(__VA_ARGS__))

/// The NCCL that NARROWCAST_NCCL_LIBRARY names.
namespace narrowcast::nccl::real {

bool is_named();

/// Loads it, or throws why that cannot be done.
void require();

/// Throws NCAST_UNSUPPORTED if its release has no such function.
void* find(const char* function);

/// Throws a `RealError` with its last error.
void check(ncclResult_t result);

}  // namespace narrowcast::nccl::real
