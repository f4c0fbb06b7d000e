/* Prints the numbers and layouts that the shim relies on. Built once with our header alone and once
 * after NCCL's, it must print the same, and the second build also checks every signature. */
#ifdef WITH_REAL_HEADER
#include <nccl.h>
#include <nccl_device/host.h>
#endif

#include <stdio.h>

#include "base/nccl_abi.h"

#define PRINT_FIELD(type, field) PRINT(offsetof(type, field)), PRINT(sizeof(((type*)0)->field))
#define PRINT(number) printf("%s = %lld\n", #number, (long long)(number))

int main(void) {
#ifdef WITH_REAL_HEADER
  const ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  const int version = NCCL_VERSION_CODE;
#else
  const ncclConfig_t config = {.magic = NARROWCAST_NCCL_CONFIG_MAGIC,
                               .blocking = NCCL_CONFIG_UNDEF_INT};
  const int version = NARROWCAST_NCCL_VERSION;
#endif
  PRINT(version);
  PRINT(config.magic), PRINT(config.blocking), PRINT(sizeof config.size);
  PRINT(offsetof(ncclConfig_t, size)), PRINT(offsetof(ncclConfig_t, magic));
  PRINT(offsetof(ncclConfig_t, version)), PRINT(offsetof(ncclConfig_t, blocking));
  PRINT_FIELD(ncclConfig_t, maxCTAs);
  PRINT_FIELD(ncclConfig_t, netName);
  PRINT_FIELD(ncclConfig_t, commName);
  PRINT_FIELD(ncclCollConfig_t, magic);
  PRINT_FIELD(ncclCollConfig_t, maxCTAs);
  PRINT_FIELD(ncclCollConfig_t, launchCompletionEvent);
  PRINT_FIELD(ncclCommProperties_t, magic);
  PRINT_FIELD(ncclCommProperties_t, rank);
  PRINT_FIELD(ncclCommProperties_t, nRanks);
  PRINT_FIELD(ncclCommProperties_t, cudaDev);
  PRINT_FIELD(ncclCommProperties_t, nvmlDev);
  PRINT_FIELD(ncclCommProperties_t, deviceApiSupport);
  PRINT_FIELD(ncclTeam_t, nRanks);
  PRINT_FIELD(ncclTeam_t, rank);
  PRINT_FIELD(ncclTeam_t, stride);
  PRINT(sizeof(ncclTeam_t)), PRINT(sizeof(ncclMultimemHandle_t));
  PRINT(sizeof(ncclSimInfo_t)), PRINT(offsetof(ncclSimInfo_t, estimatedTime));
  PRINT(sizeof(ncclUniqueId)), PRINT(_Alignof(ncclUniqueId));
  PRINT(NCCL_SPLIT_NOCOLOR), PRINT(NCCL_SHRINK_ABORT);

  PRINT(sizeof(ncclResult_t)), PRINT(ncclSuccess), PRINT(ncclUnhandledCudaError);
  PRINT(ncclSystemError), PRINT(ncclInternalError), PRINT(ncclInvalidArgument);
  PRINT(ncclInvalidUsage), PRINT(ncclRemoteError), PRINT(ncclInProgress), PRINT(ncclTimeout);

  PRINT(sizeof(ncclDataType_t)), PRINT(ncclInt8), PRINT(ncclUint8), PRINT(ncclInt32);
  PRINT(ncclUint32), PRINT(ncclInt64), PRINT(ncclUint64), PRINT(ncclFloat16), PRINT(ncclFloat32);
  PRINT(ncclFloat64), PRINT(ncclBfloat16), PRINT(ncclFloat8e4m3), PRINT(ncclFloat8e5m2);

  PRINT(sizeof(ncclRedOp_t)), PRINT(ncclSum), PRINT(ncclProd), PRINT(ncclMax), PRINT(ncclMin);
  PRINT(ncclAvg), PRINT(ncclNumOps), PRINT(ncclMaxRedOp);
  PRINT(sizeof(ncclScalarResidence_t)), PRINT(ncclScalarDevice), PRINT(ncclScalarHostImmediate);
  return 0;
}
