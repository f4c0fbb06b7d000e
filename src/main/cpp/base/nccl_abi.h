/* NCCL's binary interface, as of its release 2.29, so that building needs no NCCL. The shim
 * implements it, and the code that loads real NCCL calls it. This is C as well as C++.
 *
 * After NCCL's own nccl.h it declares only the functions again, which checks their signatures. */
#ifndef NARROWCAST_BASE_NCCL_ABI_H_
#define NARROWCAST_BASE_NCCL_ABI_H_

#include <limits.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN: the names and the shapes are NCCL's. */
#ifndef NCCL_VERSION_CODE

typedef struct CUstream_st* cudaStream_t;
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

/* How every release's configuration begins. Tuning fields follow, up to `size` bytes. */
typedef struct {
  size_t size;
  unsigned int magic;
  unsigned int version;
  int blocking;
} ncclConfig_t;

typedef struct {
  size_t size;
  unsigned int magic;
  unsigned int version;
  float estimatedTime;
} ncclSimInfo_t;

#endif /* NCCL_VERSION_CODE */

/* These are only ever passed on. */
#if !defined(NCCL_VERSION_CODE) || NCCL_VERSION_CODE < 22900
typedef struct ncclWaitSignalDesc ncclWaitSignalDesc_t;
#endif
typedef struct ncclDevComm ncclDevComm_t;
typedef struct ncclDevCommRequirements ncclDevCommRequirements_t;

#define NARROWCAST_NCCL_CONFIG_MAGIC 0xcafebeefU

/* Tells the shim from real NCCL: its ncclGetErrorString answers this code with this name. */
#define NARROWCAST_NCCL_SHIM_CODE ((ncclResult_t)0x4E43)
#define NARROWCAST_NCCL_SHIM_NAME "narrowcast"

/* Columns: result, name, parameters. An older NCCL lacks some of these. */
/* clang-format off */
#define NARROWCAST_NCCL_FUNCTIONS(ROW)                                                             \
  ROW(ncclResult_t, ncclGetVersion, (int* version))                                                \
  ROW(const char*, ncclGetErrorString, (ncclResult_t result))                                      \
  ROW(const char*, ncclGetLastError, (ncclComm_t comm))                                            \
  ROW(void, ncclResetDebugInit, (void))                                                            \
  ROW(ncclResult_t, ncclMemAlloc, (void** data, size_t bytes))                                     \
  ROW(ncclResult_t, ncclMemFree, (void* data))                                                     \
                                                                                                   \
  ROW(ncclResult_t, ncclGetUniqueId, (ncclUniqueId* id))                                           \
  ROW(ncclResult_t, ncclCommInitRank, (ncclComm_t* comm, int size, ncclUniqueId id, int rank))     \
  ROW(ncclResult_t, ncclCommInitRankConfig,                                                        \
      (ncclComm_t* comm, int size, ncclUniqueId id, int rank, ncclConfig_t* config))               \
  ROW(ncclResult_t, ncclCommInitRankScalable,                                                      \
      (ncclComm_t* comm, int size, int rank, int id_count, ncclUniqueId* ids,                      \
       ncclConfig_t* config))                                                                      \
  ROW(ncclResult_t, ncclCommInitAll, (ncclComm_t* comms, int size, const int* devices))            \
  ROW(ncclResult_t, ncclCommSplit,                                                                 \
      (ncclComm_t comm, int color, int key, ncclComm_t* part, ncclConfig_t* config))               \
  ROW(ncclResult_t, ncclCommShrink,                                                                \
      (ncclComm_t comm, int* excluded, int excluded_count, ncclComm_t* shrunk,                     \
       ncclConfig_t* config, int flags))                                                           \
  ROW(ncclResult_t, ncclCommGetUniqueId, (ncclComm_t comm, ncclUniqueId* id))                      \
  ROW(ncclResult_t, ncclCommGrow,                                                                  \
      (ncclComm_t comm, int size, const ncclUniqueId* id, int rank, ncclComm_t* grown,             \
       ncclConfig_t* config))                                                                      \
  ROW(ncclResult_t, ncclCommFinalize, (ncclComm_t comm))                                           \
  ROW(ncclResult_t, ncclCommDestroy, (ncclComm_t comm))                                            \
  ROW(ncclResult_t, ncclCommAbort, (ncclComm_t comm))                                              \
  ROW(ncclResult_t, ncclCommRevoke, (ncclComm_t comm, int flags))                                  \
  ROW(ncclResult_t, ncclCommGetAsyncError, (ncclComm_t comm, ncclResult_t* error))                 \
  ROW(ncclResult_t, ncclCommCount, (ncclComm_t comm, int* size))                                   \
  ROW(ncclResult_t, ncclCommCuDevice, (ncclComm_t comm, int* device))                              \
  ROW(ncclResult_t, ncclCommUserRank, (ncclComm_t comm, int* rank))                                \
                                                                                                   \
  ROW(ncclResult_t, ncclRedOpCreatePreMulSum,                                                      \
      (ncclRedOp_t* op, void* scalar, ncclDataType_t type, ncclScalarResidence_t residence,        \
       ncclComm_t comm))                                                                           \
  ROW(ncclResult_t, ncclRedOpDestroy, (ncclRedOp_t op, ncclComm_t comm))                           \
  ROW(ncclResult_t, ncclAllReduce,                                                                 \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,         \
       ncclComm_t comm, cudaStream_t stream))                                                      \
  ROW(ncclResult_t, ncclReduce,                                                                    \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,         \
       int root, ncclComm_t comm, cudaStream_t stream))                                            \
  ROW(ncclResult_t, ncclReduceScatter,                                                             \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,         \
       ncclComm_t comm, cudaStream_t stream))                                                      \
  ROW(ncclResult_t, ncclAllGather,                                                                 \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t comm,        \
       cudaStream_t stream))                                                                       \
  ROW(ncclResult_t, ncclBroadcast,                                                                 \
      (const void* input, void* output, size_t count, ncclDataType_t type, int root,               \
       ncclComm_t comm, cudaStream_t stream))                                                      \
  ROW(ncclResult_t, ncclBcast,                                                                     \
      (void* data, size_t count, ncclDataType_t type, int root, ncclComm_t comm,                   \
       cudaStream_t stream))                                                                       \
  ROW(ncclResult_t, ncclGather,                                                                    \
      (const void* input, void* output, size_t count, ncclDataType_t type, int root,               \
       ncclComm_t comm, cudaStream_t stream))                                                      \
  ROW(ncclResult_t, ncclScatter,                                                                   \
      (const void* input, void* output, size_t count, ncclDataType_t type, int root,               \
       ncclComm_t comm, cudaStream_t stream))                                                      \
  ROW(ncclResult_t, ncclAlltoAll,                                                                  \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t comm,        \
       cudaStream_t stream))                                                                       \
  ROW(ncclResult_t, ncclSend,                                                                      \
      (const void* input, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,            \
       cudaStream_t stream))                                                                       \
  ROW(ncclResult_t, ncclRecv,                                                                      \
      (void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,                 \
       cudaStream_t stream))                                                                       \
  ROW(ncclResult_t, ncclGroupStart, (void))                                                        \
  ROW(ncclResult_t, ncclGroupEnd, (void))                                                          \
  ROW(ncclResult_t, ncclGroupSimulateEnd, (ncclSimInfo_t* estimate))                               \
                                                                                                   \
  ROW(ncclResult_t, ncclCommRegister, (ncclComm_t comm, void* data, size_t bytes, void** handle))  \
  ROW(ncclResult_t, ncclCommDeregister, (ncclComm_t comm, void* handle))                           \
  ROW(ncclResult_t, ncclCommWindowRegister,                                                        \
      (ncclComm_t comm, void* data, size_t bytes, ncclWindow_t* window, int flags))                \
  ROW(ncclResult_t, ncclCommWindowDeregister, (ncclComm_t comm, ncclWindow_t window))              \
  ROW(ncclResult_t, ncclWinGetUserPtr, (ncclComm_t comm, ncclWindow_t window, void** data))        \
  ROW(ncclResult_t, ncclPutSignal,                                                                 \
      (const void* input, size_t count, ncclDataType_t type, int peer, ncclWindow_t window,        \
       size_t offset, int signal, int context, unsigned int flags, ncclComm_t comm,                \
       cudaStream_t stream))                                                                       \
  ROW(ncclResult_t, ncclSignal,                                                                    \
      (int peer, int signal, int context, unsigned int flags, ncclComm_t comm,                     \
       cudaStream_t stream))                                                                       \
  ROW(ncclResult_t, ncclWaitSignal,                                                                \
      (int count, ncclWaitSignalDesc_t* signals, ncclComm_t comm, cudaStream_t stream))            \
  ROW(ncclResult_t, ncclDevCommCreate,                                                             \
      (ncclComm_t comm, const ncclDevCommRequirements_t* requirements, ncclDevComm_t* created))    \
  ROW(ncclResult_t, ncclDevCommDestroy, (ncclComm_t comm, const ncclDevComm_t* created))
/* clang-format on */

#define NARROWCAST_NCCL_DECLARATION(result, name, parameters) result name parameters;
NARROWCAST_NCCL_FUNCTIONS(NARROWCAST_NCCL_DECLARATION)
#undef NARROWCAST_NCCL_DECLARATION
/* NOLINTEND */

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_BASE_NCCL_ABI_H_ */
