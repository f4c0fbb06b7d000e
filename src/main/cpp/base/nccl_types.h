/* The types of NCCL's binary interface, as of its release 2.32. This is C as well as C++. */
#ifndef NARROWCAST_BASE_NCCL_TYPES_H_
#define NARROWCAST_BASE_NCCL_TYPES_H_

/* NOLINTBEGIN: the names and the shapes are NCCL's. */
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef struct ncclComm* ncclComm_t;
typedef struct ncclWindow_vidmem* ncclWindow_t;

typedef struct {
  char internal[128];
} ncclUniqueId;

/* Callers may pass any number, so each enum ends in values that make them all valid in C++. */
typedef enum {
  ncclSuccess,
  ncclUnhandledCudaError,
  ncclSystemError,
  ncclInternalError,
  ncclInvalidArgument,
  ncclInvalidUsage,
  ncclRemoteError,
  ncclInProgress,
  ncclTimeout,
  ncclMinResult = INT_MIN,
  ncclMaxResult = INT_MAX
} ncclResult_t;

typedef enum {
  ncclInt8,
  ncclUint8,
  ncclInt32,
  ncclUint32,
  ncclInt64,
  ncclUint64,
  ncclFloat16,
  ncclFloat32,
  ncclFloat64,
  ncclBfloat16,
  ncclFloat8e4m3,
  ncclFloat8e5m2,
  ncclMinDataType = INT_MIN,
  ncclMaxDataType = INT_MAX
} ncclDataType_t;

/* The numbers from ncclNumOps up are the operators that a communicator creates. */
typedef enum {
  ncclSum,
  ncclProd,
  ncclMax,
  ncclMin,
  ncclAvg,
  ncclNumOps,
  ncclMinRedOp = INT_MIN,
  ncclMaxRedOp = INT_MAX
} ncclRedOp_t;

typedef enum {
  ncclScalarDevice,
  ncclScalarHostImmediate,
  ncclMinScalarResidence = INT_MIN,
  ncclMaxScalarResidence = INT_MAX
} ncclScalarResidence_t;

enum { NCCL_SPLIT_NOCOLOR = -1, NCCL_SHRINK_ABORT = 1, NCCL_CONFIG_UNDEF_INT = INT_MIN };

/* How these three begin. A caller's release decides how many of the fields lie within `size`, and
 * how many more follow. */
typedef struct {
  size_t size;
  unsigned int magic;
  unsigned int version;
  int blocking;
  int cgaClusterSize;
  int minCTAs;
  int maxCTAs;
  const char* netName;
  int splitShare;
  int trafficClass;
  const char* commName;
} ncclConfig_t;

typedef struct {
  size_t size;
  unsigned int magic;
  unsigned int version;
  void* ext;
  int minCTAs;
  int maxCTAs;
  int nvlsCTAs;
  int cgaClusterSize;
  const char* algSelection;
  int forceAlgSelection;
  int CTAPolicy;
  uint64_t userProfilerTag;
  cudaEvent_t launchCompletionEvent;
} ncclCollConfig_t;

typedef struct {
  size_t size;
  unsigned int magic;
  unsigned int version;
  int rank;
  int nRanks;
  int cudaDev;
  int nvmlDev;
  bool deviceApiSupport;
} ncclCommProperties_t;

typedef struct {
  size_t size;
  unsigned int magic;
  unsigned int version;
  float estimatedTime;
} ncclSimInfo_t;

typedef struct {
  int nRanks;
  int rank;
  int stride;
} ncclTeam_t;

/* These are only ever passed on. */
typedef struct {
  void* mcBasePtr;
} ncclMultimemHandle_t;
typedef unsigned int ncclCommMemStat_t;
typedef unsigned int ncclCftTeamMode_t;
typedef uint32_t ncclCftLeId;
typedef struct ncclParamHandle* ncclParamHandle_t;
typedef struct ncclEncryptionConfig ncclEncryptionConfig_t;
typedef struct ncclWaitSignalDesc ncclWaitSignalDesc_t;
typedef struct ncclDevComm ncclDevComm_t;
typedef struct ncclDevCommRequirements ncclDevCommRequirements_t;
typedef struct ncclDevResourceRequirements ncclDevResourceRequirements_t;
typedef struct ncclLsaBarrierHandle ncclLsaBarrierHandle_t;
typedef struct ncclGinBarrierHandle ncclGinBarrierHandle_t;
typedef struct ncclCftBarrierHandle ncclCftBarrierHandle_t;
typedef struct ncclLLA2AHandle ncclLLA2AHandle_t;
/* NOLINTEND */

#endif /* NARROWCAST_BASE_NCCL_TYPES_H_ */
