// NCCL's functions for its own signals, memory, sockets and parameters.

#include "nccl/forward.h"

using namespace narrowcast::nccl;

ncclResult_t ncclPutSignal(const void* input, size_t count, ncclDataType_t type, int peer,
                           ncclWindow_t window, size_t offset, int signal, int context,
                           unsigned int flags, ncclComm_t comm, cudaStream_t stream) {
  return NARROWCAST_FORWARD_ON_COMM(ncclPutSignal, input, count, type, peer, window, offset, signal,
                                    context, flags, real_comm, stream);
}

ncclResult_t ncclSignal(int peer, int signal, int context, unsigned int flags, ncclComm_t comm,
                        cudaStream_t stream) {
  return NARROWCAST_FORWARD_ON_COMM(ncclSignal, peer, signal, context, flags, real_comm, stream);
}

ncclResult_t ncclWaitSignal(int count, ncclWaitSignalDesc_t* signals, ncclComm_t comm,
                            cudaStream_t stream) {
  return NARROWCAST_FORWARD_ON_COMM(ncclWaitSignal, count, signals, real_comm, stream);
}

// Suspending frees the memory that NCCL can do without. The shim's own scratch is not of that kind.

ncclResult_t ncclCommSuspend(ncclComm_t comm, int flags) {
  return guard(__func__, comm, [&](const auto& found) {
    if (!found->fallback().exists()) return;
    Group::of_this_thread().extend_to_real_nccl();
    NARROWCAST_CALL_REAL(ncclCommSuspend, found->fallback().get(), flags);
  });
}

ncclResult_t ncclCommResume(ncclComm_t comm) {
  return guard(__func__, comm, [&](const auto& found) {
    if (!found->fallback().exists()) return;
    Group::of_this_thread().extend_to_real_nccl();
    NARROWCAST_CALL_REAL(ncclCommResume, found->fallback().get());
  });
}

ncclResult_t ncclCommMemStats(ncclComm_t comm, ncclCommMemStat_t statistic, uint64_t* value) {
  return NARROWCAST_FORWARD_ON_COMM(ncclCommMemStats, real_comm, statistic, value);
}

ncclResult_t ncclSetEncryption(const ncclEncryptionConfig_t* config) {
  return NARROWCAST_FORWARD(ncclSetEncryption, config);
}

ncclResult_t ncclParamBind(ncclParamHandle_t* parameter, const char* key) {
  return NARROWCAST_FORWARD(ncclParamBind, parameter, key);
}

ncclResult_t ncclParamGetI8(ncclParamHandle_t parameter, int8_t* value) {
  return NARROWCAST_FORWARD(ncclParamGetI8, parameter, value);
}

ncclResult_t ncclParamGetI16(ncclParamHandle_t parameter, int16_t* value) {
  return NARROWCAST_FORWARD(ncclParamGetI16, parameter, value);
}

ncclResult_t ncclParamGetI32(ncclParamHandle_t parameter, int32_t* value) {
  return NARROWCAST_FORWARD(ncclParamGetI32, parameter, value);
}

ncclResult_t ncclParamGetI64(ncclParamHandle_t parameter, int64_t* value) {
  return NARROWCAST_FORWARD(ncclParamGetI64, parameter, value);
}

ncclResult_t ncclParamGetU8(ncclParamHandle_t parameter, uint8_t* value) {
  return NARROWCAST_FORWARD(ncclParamGetU8, parameter, value);
}

ncclResult_t ncclParamGetU16(ncclParamHandle_t parameter, uint16_t* value) {
  return NARROWCAST_FORWARD(ncclParamGetU16, parameter, value);
}

ncclResult_t ncclParamGetU32(ncclParamHandle_t parameter, uint32_t* value) {
  return NARROWCAST_FORWARD(ncclParamGetU32, parameter, value);
}

ncclResult_t ncclParamGetU64(ncclParamHandle_t parameter, uint64_t* value) {
  return NARROWCAST_FORWARD(ncclParamGetU64, parameter, value);
}

ncclResult_t ncclParamGetStr(ncclParamHandle_t parameter, const char** value) {
  return NARROWCAST_FORWARD(ncclParamGetStr, parameter, value);
}

ncclResult_t ncclParamGet(ncclParamHandle_t parameter, void* value, int room, int* length) {
  return NARROWCAST_FORWARD(ncclParamGet, parameter, value, room, length);
}

ncclResult_t ncclParamGetParameter(const char* key, const char** value, int* length) {
  return NARROWCAST_FORWARD(ncclParamGetParameter, key, value, length);
}

ncclResult_t ncclParamGetAllParameterKeys(const char*** keys, int* count) {
  return NARROWCAST_FORWARD(ncclParamGetAllParameterKeys, keys, count);
}

void ncclParamDumpAll() {
  guard(__func__, [] { NARROWCAST_REAL(ncclParamDumpAll)(); });
}
