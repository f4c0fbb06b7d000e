/* NCCL's binary interface, as of its release 2.32, so that building needs no NCCL. The shim
 * implements it, and the code that loads real NCCL calls it. This is C as well as C++.
 *
 * After NCCL's own headers it declares only the functions again, which checks their signatures. */
#ifndef NARROWCAST_BASE_NCCL_ABI_H_
#define NARROWCAST_BASE_NCCL_ABI_H_

#ifndef NCCL_VERSION_CODE
#include "base/nccl_types.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN: the names are NCCL's. */
#define NARROWCAST_NCCL_VERSION 23203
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
  ROW(ncclResult_t, ncclDevCommDestroy, (ncclComm_t comm, const ncclDevComm_t* created))           \
                                                                                                   \
  ROW(ncclResult_t, ncclAllReduceConfig,                                                           \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,         \
       ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t* config))                      \
  ROW(ncclResult_t, ncclReduceConfig,                                                              \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,         \
       int root, ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t* config))            \
  ROW(ncclResult_t, ncclReduceScatterConfig,                                                       \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,         \
       ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t* config))                      \
  ROW(ncclResult_t, ncclAllGatherConfig,                                                           \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t comm,        \
       cudaStream_t stream, const ncclCollConfig_t* config))                                       \
  ROW(ncclResult_t, ncclBroadcastConfig,                                                           \
      (const void* input, void* output, size_t count, ncclDataType_t type, int root,               \
       ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t* config))                      \
  ROW(ncclResult_t, ncclGatherConfig,                                                              \
      (const void* input, void* output, size_t count, ncclDataType_t type, int root,               \
       ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t* config))                      \
  ROW(ncclResult_t, ncclScatterConfig,                                                             \
      (const void* input, void* output, size_t count, ncclDataType_t type, int root,               \
       ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t* config))                      \
  ROW(ncclResult_t, ncclAlltoAllConfig,                                                            \
      (const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t comm,        \
       cudaStream_t stream, const ncclCollConfig_t* config))                                       \
                                                                                                   \
  ROW(ncclResult_t, ncclCommSuspend, (ncclComm_t comm, int flags))                                 \
  ROW(ncclResult_t, ncclCommResume, (ncclComm_t comm))                                             \
  ROW(ncclResult_t, ncclCommMemStats,                                                              \
      (ncclComm_t comm, ncclCommMemStat_t statistic, uint64_t* value))                             \
  ROW(ncclResult_t, ncclSetEncryption, (const ncclEncryptionConfig_t* config))                     \
  ROW(void, ncclResetDebugInitInternal, (void))                                                    \
                                                                                                   \
  ROW(ncclResult_t, ncclParamBind, (ncclParamHandle_t* parameter, const char* key))                \
  ROW(ncclResult_t, ncclParamGetI8, (ncclParamHandle_t parameter, int8_t* value))                  \
  ROW(ncclResult_t, ncclParamGetI16, (ncclParamHandle_t parameter, int16_t* value))                \
  ROW(ncclResult_t, ncclParamGetI32, (ncclParamHandle_t parameter, int32_t* value))                \
  ROW(ncclResult_t, ncclParamGetI64, (ncclParamHandle_t parameter, int64_t* value))                \
  ROW(ncclResult_t, ncclParamGetU8, (ncclParamHandle_t parameter, uint8_t* value))                 \
  ROW(ncclResult_t, ncclParamGetU16, (ncclParamHandle_t parameter, uint16_t* value))               \
  ROW(ncclResult_t, ncclParamGetU32, (ncclParamHandle_t parameter, uint32_t* value))               \
  ROW(ncclResult_t, ncclParamGetU64, (ncclParamHandle_t parameter, uint64_t* value))               \
  ROW(ncclResult_t, ncclParamGetStr, (ncclParamHandle_t parameter, const char** value))            \
  ROW(ncclResult_t, ncclParamGet,                                                                  \
      (ncclParamHandle_t parameter, void* value, int room, int* length))                           \
  ROW(ncclResult_t, ncclParamGetParameter, (const char* key, const char** value, int* length))     \
  ROW(ncclResult_t, ncclParamGetAllParameterKeys, (const char*** keys, int* count))                \
  ROW(void, ncclParamDumpAll, (void))                                                              \
                                                                                                   \
  ROW(ncclResult_t, ncclCommQueryProperties, (ncclComm_t comm, ncclCommProperties_t* properties))  \
  ROW(ncclTeam_t, ncclTeamWorld, (ncclComm_t comm))                                                \
  ROW(ncclTeam_t, ncclTeamLsa, (ncclComm_t comm))                                                  \
  ROW(ncclTeam_t, ncclTeamRail, (ncclComm_t comm))                                                 \
  ROW(ncclTeam_t, ncclTeamCftMultimem, (ncclComm_t comm))                                          \
  ROW(ncclTeam_t, ncclTeamCft, (ncclComm_t comm, ncclCftTeamMode_t mode))                          \
  ROW(int, ncclTeamRankToWorld, (ncclComm_t comm, ncclTeam_t team, int rank))                      \
  ROW(int, ncclTeamRankToLsa, (ncclComm_t comm, ncclTeam_t team, int rank))                        \
  ROW(ncclResult_t, ncclGetLsaDevicePointer,                                                       \
      (ncclWindow_t window, size_t offset, int lsa_rank, void** data))                             \
  ROW(ncclResult_t, ncclGetPeerDevicePointer,                                                      \
      (ncclWindow_t window, size_t offset, int peer, void** data))                                 \
  ROW(ncclResult_t, ncclGetLsaMultimemDevicePointer,                                               \
      (ncclWindow_t window, size_t offset, void** data))                                           \
  ROW(ncclResult_t, ncclGetMultimemDevicePointer,                                                  \
      (ncclWindow_t window, size_t offset, ncclMultimemHandle_t multimem, void** data))            \
  ROW(ncclResult_t, ncclGetMultimemDeviceLeInfo,                                                   \
      (ncclWindow_t window, size_t offset, ncclCftLeId* endpoint, size_t* endpoint_offset))        \
  ROW(ncclResult_t, ncclGetCftDeviceLeInfo,                                                        \
      (ncclWindow_t window, size_t offset, int peer, ncclTeam_t team, ncclCftLeId* endpoint,       \
       size_t* endpoint_offset))                                                                   \
  ROW(ncclResult_t, ncclGetPeerDeviceLeInfo,                                                       \
      (ncclWindow_t window, size_t offset, int peer, ncclCftLeId* endpoint,                        \
       size_t* endpoint_offset))                                                                   \
  ROW(ncclResult_t, ncclLsaBarrierCreateRequirement,                                               \
      (ncclTeam_t team, int count, ncclLsaBarrierHandle_t* handle,                                 \
       ncclDevResourceRequirements_t* requirement))                                                \
  ROW(ncclResult_t, ncclCftBarrierCreateRequirement,                                               \
      (ncclTeam_t team, int count, ncclCftBarrierHandle_t* handle,                                 \
       ncclDevResourceRequirements_t* requirement))                                                \
  ROW(ncclResult_t, ncclGinBarrierCreateRequirement,                                               \
      (ncclComm_t comm, ncclTeam_t team, int count, ncclGinBarrierHandle_t* handle,                \
       ncclDevResourceRequirements_t* requirement))                                                \
  ROW(ncclResult_t, ncclGinOutboxCreateRequirement,                                                \
      (int blocks, int size_log2, void* handle, ncclDevResourceRequirements_t* requirement))       \
  ROW(ncclResult_t, ncclGinInboxA2ACreateRequirement,                                              \
      (ncclTeam_t team, int blocks, int size_log2, void* handle,                                   \
       ncclDevResourceRequirements_t* requirement))                                                \
  ROW(ncclResult_t, ncclLLA2ACreateRequirement,                                                    \
      (int blocks, int slots, ncclLLA2AHandle_t* handle,                                           \
       ncclDevResourceRequirements_t* requirement))                                                \
  ROW(int, ncclLLA2ACalcSlots, (int elements, int element_bytes))
/* clang-format on */

#define NARROWCAST_NCCL_DECLARATION(result, name, parameters) result name parameters;
NARROWCAST_NCCL_FUNCTIONS(NARROWCAST_NCCL_DECLARATION)
#undef NARROWCAST_NCCL_DECLARATION
/* NOLINTEND */

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_BASE_NCCL_ABI_H_ */
