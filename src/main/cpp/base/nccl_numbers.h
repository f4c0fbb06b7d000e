#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/nccl_abi.h"
#include "narrowcast/arithmetic.h"
#include "narrowcast/types.h"

/// The one table of NCCL's numbers for types and operators, and the C ABI's.
namespace narrowcast {

template <class Theirs>
struct NcclNumber {
  Theirs theirs;
  int32_t ours;
};

inline constexpr NcclNumber<ncclDataType_t> kNcclTypes[] = {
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

inline constexpr NcclNumber<ncclRedOp_t> kNcclOperators[] = {
    {ncclSum, NCAST_SUM}, {ncclProd, NCAST_PROD}, {ncclMax, NCAST_MAX},
    {ncclMin, NCAST_MIN}, {ncclAvg, NCAST_AVG},
};

template <class Theirs, size_t kCount>
std::optional<int32_t> from_nccl(const NcclNumber<Theirs> (&table)[kCount], Theirs number) {
  for (const auto& [theirs, ours] : table) {
    if (theirs == number) return ours;
  }
  return std::nullopt;
}

template <class Theirs, size_t kCount>
std::optional<Theirs> to_nccl(const NcclNumber<Theirs> (&table)[kCount], int32_t number) {
  for (const auto& [theirs, ours] : table) {
    if (ours == number) return theirs;
  }
  return std::nullopt;
}

}  // namespace narrowcast
