#include "nccl/numbers.h"

#include <optional>

#include "base/error.h"
#include "narrowcast.h"
#include "narrowcast_nccl.h"

namespace narrowcast::nccl {
namespace {

template <class Theirs>
struct Row {
  Theirs theirs;
  int32_t ours;
};

constexpr Row<ncclDataType_t> kTypes[] = {
    {ncclInt8, NCAST_INT8},
    {ncclUint8, NCAST_UINT8},
    {ncclInt32, NCAST_INT32},
    {ncclUint32, NCAST_UINT32},
    {ncclInt64, NCAST_INT64},
    {ncclUint64, NCAST_UINT64},
    {ncclFloat16, NCAST_FLOAT16},
    {ncclFloat32, NCAST_FLOAT32},
    {ncclFloat64, NCAST_FLOAT64},
    {ncclBfloat16, NCAST_BFLOAT16},
    {ncclFloat8e4m3, NCAST_FLOAT8_E4M3FN},
    {ncclFloat8e5m2, NCAST_FLOAT8_E5M2},
};

constexpr Row<ncclRedOp_t> kOperators[] = {
    {ncclSum, NCAST_SUM}, {ncclProd, NCAST_PROD}, {ncclMax, NCAST_MAX},
    {ncclMin, NCAST_MIN}, {ncclAvg, NCAST_AVG},
};

template <class Theirs, size_t kCount>
std::optional<int32_t> look_up(const Row<Theirs> (&table)[kCount], Theirs number) {
  for (const Row<Theirs>& row : table) {
    if (row.theirs == number) return row.ours;
  }
  return std::nullopt;
}

}  // namespace

const Format& format_of(ncclDataType_t type) {
  if (const auto ours = look_up(kTypes, type)) return kFormats[*ours];
  const int number = static_cast<int>(type);
  constexpr int kLast = NCAST_NCCL_FIRST_TYPE + NCAST_TYPE_COUNT - 1;
  if (number < NCAST_NCCL_FIRST_TYPE || number > kLast) {
    fail(NCAST_INVALID_ARGUMENT, number, " names no type; NCCL's are 0 to ", std::size(kTypes) - 1,
         " and those of narrowcast_nccl.h are ", NCAST_NCCL_FIRST_TYPE, " to ", kLast);
  }
  return kFormats[number - NCAST_NCCL_FIRST_TYPE];
}

bool is_nccl_type(ncclDataType_t type) { return look_up(kTypes, type).has_value(); }

int32_t operator_of(ncclRedOp_t op) {
  if (const auto ours = look_up(kOperators, op)) return *ours;
  fail(NCAST_INVALID_ARGUMENT, static_cast<int>(op), " names no operator; they are 0 to ",
       std::size(kOperators) - 1,
       ", and those that this communicator created and has not destroyed");
}

}  // namespace narrowcast::nccl
