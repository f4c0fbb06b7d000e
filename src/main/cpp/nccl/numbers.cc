#include "nccl/numbers.h"

#include <iterator>

#include "base/error.h"
#include "base/nccl_numbers.h"
#include "narrowcast_nccl.h"

namespace narrowcast::nccl {

const Format& format_of(ncclDataType_t type) {
  if (const auto ours = from_nccl(kNcclTypes, type)) return kFormats[*ours];
  const int number = static_cast<int>(type);
  constexpr int kLast = NCAST_NCCL_FIRST_TYPE + NCAST_TYPE_COUNT - 1;
  if (number < NCAST_NCCL_FIRST_TYPE || number > kLast) {
    fail(NCAST_INVALID_ARGUMENT, number, " names no type; NCCL's are 0 to ",
         std::size(kNcclTypes) - 1, " and those of narrowcast_nccl.h are ", NCAST_NCCL_FIRST_TYPE,
         " to ", kLast);
  }
  return kFormats[number - NCAST_NCCL_FIRST_TYPE];
}

bool is_nccl_type(ncclDataType_t type) { return from_nccl(kNcclTypes, type).has_value(); }

int32_t operator_of(ncclRedOp_t op) {
  if (const auto ours = from_nccl(kNcclOperators, op)) return *ours;
  fail(NCAST_INVALID_ARGUMENT, static_cast<int>(op), " names no operator; they are 0 to ",
       std::size(kNcclOperators) - 1,
       ", and those that this communicator created and has not destroyed");
}

}  // namespace narrowcast::nccl
