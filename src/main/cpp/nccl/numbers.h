#pragma once

#include "base/nccl_abi.h"
#include "format/format.h"

/// NCCL's numbers for types and operators, and ours. Unknown ones throw NCAST_INVALID_ARGUMENT.
namespace narrowcast::nccl {

const Format& format_of(ncclDataType_t type);

/// Whether real NCCL knows this number.
bool is_nccl_type(ncclDataType_t type);

/// Requires one of the operators that NCCL has built in.
int32_t operator_of(ncclRedOp_t op);

}  // namespace narrowcast::nccl
