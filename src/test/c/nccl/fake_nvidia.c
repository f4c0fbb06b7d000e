/* Stands in for both CUDA's driver and real NCCL: one GPU that owns all memory, and an NCCL that
 * only writes down its calls. */
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/nccl_abi.h"

char fake_calls[1024];

static void note(const char* call, long detail) {
  const size_t used = strlen(fake_calls);
  snprintf(fake_calls + used, sizeof fake_calls - used, "%s %ld; ", call, detail);
}

#define SUCCEEDS(name) \
  int name(void) { return 0; }
SUCCEEDS(cuInit)
SUCCEEDS(cuCtxGetDevice)
SUCCEEDS(cuStreamIsCapturing)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuEventQuery)

int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

int cuPointerGetAttributes(unsigned count, const int* attributes, void** answers) {
  enum { MEMORY_TYPE = 2, ON_DEVICE = 2 };
  if (count != 1 || attributes[0] != MEMORY_TYPE) return 1;
  *(unsigned*)answers[0] = ON_DEVICE;
  return 0;
}

static char the_comm;
enum { CREATED_OPERATOR = 77 };

static ncclResult_t note_on(ncclComm_t comm, const char* call, long detail) {
  note(call, detail);
  return comm == (ncclComm_t)&the_comm ? ncclSuccess : ncclInvalidArgument;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

ncclResult_t ncclGetVersion(int* version) {
  *version = 22809;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) { return "fake trouble"; }

const char* ncclGetLastError(ncclComm_t comm) { return "fake cause"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  id->internal[0] = getenv("NCCL_COMM_ID") == NULL ? 42 : 0;
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  *comm = (ncclComm_t)&the_comm;
  note("id", id.internal[0]);
  note("blocking", config == NULL || getenv("NCCL_COMM_BLOCKING") != NULL ? -1 : config->blocking);
  if (config != NULL) note(config->netName, 0);
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) { return note_on(comm, "destroy", 0); }

ncclResult_t ncclCommAbort(ncclComm_t comm) { return note_on(comm, "abort", 0); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  *error = ncclSystemError;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart(void) {
  note("start", 0);
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
  note("end", 0);
  return ncclSuccess;
}

/* Like real NCCL it calls a function that it exports, and must not get the shim's. */
ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t* estimate) {
  estimate->estimatedTime = 5;
  note("simulate", 0);
  return ncclGroupEnd();
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return note_on(comm, "allgather", (long)count);
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return note_on(comm, "allreduce", op);
}

/* Returns once two threads have called it, as ranks on one GPU's default stream do. */
ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  static atomic_int callers;
  for (++callers; callers < 2;) sched_yield();
  return ncclSuccess;
}

ncclResult_t ncclSend(const void* input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return note_on(comm, "send", peer);
}

ncclResult_t ncclRecv(void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return note_on(comm, "recv", peer);
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  *op = (ncclRedOp_t)CREATED_OPERATOR;
  return note_on(comm, "factor", *(int*)scalar);
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  return note_on(comm, "forget", op);
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* data, size_t bytes, ncclWindow_t* window,
                                    int flags) {
  *window = data;
  return bytes == 1 ? ncclInternalError : note_on(comm, "window", (long)bytes);
}

ncclResult_t ncclWaitSignal(int count, ncclWaitSignalDesc_t* signals, ncclComm_t comm,
                            cudaStream_t stream) {
  return note_on(comm, "wait", count);
}
