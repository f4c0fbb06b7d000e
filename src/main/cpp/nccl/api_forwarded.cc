// NCCL's functions that only real NCCL can serve.

#include "nccl/handles.h"
#include "nccl/real.h"

using namespace narrowcast::nccl;

/// Calls real NCCL with the arguments, among which `real_comm` stands for the caller's `comm`.
#define NARROWCAST_FORWARD(function, ...)           \
  guard(__func__, comm, [&](const auto& found) {    \
    ncclComm_t real_comm = found->fallback().get(); \
    NARROWCAST_CALL_REAL(function, __VA_ARGS__);    \
  })

// Registering is only a hint, so it succeeds without real NCCL.

ncclResult_t ncclCommRegister(ncclComm_t comm, void* data, size_t bytes, void** handle) {
  return guard(__func__, comm, [&](const auto& found) {
    required(handle, "the place for the handle") = data;
    if (!found->fallback().exists()) return;
    NARROWCAST_CALL_REAL(ncclCommRegister, found->fallback().get(), data, bytes, handle);
  });
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void* handle) {
  return guard(__func__, comm, [&](const auto& found) {
    if (!found->fallback().exists()) return;
    NARROWCAST_CALL_REAL(ncclCommDeregister, found->fallback().get(), handle);
  });
}

ncclResult_t ncclCommGetUniqueId(ncclComm_t comm, ncclUniqueId* id) {
  return NARROWCAST_FORWARD(ncclCommGetUniqueId, real_comm, id);
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* data, size_t bytes, ncclWindow_t* window,
                                    int flags) {
  return NARROWCAST_FORWARD(ncclCommWindowRegister, real_comm, data, bytes, window, flags);
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window) {
  return NARROWCAST_FORWARD(ncclCommWindowDeregister, real_comm, window);
}

ncclResult_t ncclWinGetUserPtr(ncclComm_t comm, ncclWindow_t window, void** data) {
  return NARROWCAST_FORWARD(ncclWinGetUserPtr, real_comm, window, data);
}

ncclResult_t ncclPutSignal(const void* input, size_t count, ncclDataType_t type, int peer,
                           ncclWindow_t window, size_t offset, int signal, int context,
                           unsigned int flags, ncclComm_t comm, cudaStream_t stream) {
  return NARROWCAST_FORWARD(ncclPutSignal, input, count, type, peer, window, offset, signal,
                            context, flags, real_comm, stream);
}

ncclResult_t ncclSignal(int peer, int signal, int context, unsigned int flags, ncclComm_t comm,
                        cudaStream_t stream) {
  return NARROWCAST_FORWARD(ncclSignal, peer, signal, context, flags, real_comm, stream);
}

ncclResult_t ncclWaitSignal(int count, ncclWaitSignalDesc_t* signals, ncclComm_t comm,
                            cudaStream_t stream) {
  return NARROWCAST_FORWARD(ncclWaitSignal, count, signals, real_comm, stream);
}

ncclResult_t ncclDevCommCreate(ncclComm_t comm, const ncclDevCommRequirements_t* requirements,
                               ncclDevComm_t* created) {
  return NARROWCAST_FORWARD(ncclDevCommCreate, real_comm, requirements, created);
}

ncclResult_t ncclDevCommDestroy(ncclComm_t comm, const ncclDevComm_t* created) {
  return NARROWCAST_FORWARD(ncclDevCommDestroy, real_comm, created);
}
