// NCCL's collectives, sends and receives, operators and groups.

#include <cstring>

#include "nccl/group.h"
#include "nccl/handles.h"
#include "nccl/numbers.h"
#include "nccl/read_call.h"

using namespace narrowcast;
using namespace narrowcast::nccl;

namespace {

ncclResult_t submit(const char* function, ncclComm_t handle, const Arguments& arguments,
                    const ncclCollConfig_t* config = nullptr) noexcept {
  int rank = -1;
  try {
    const std::shared_ptr<Comm> comm = find_comm(handle);
    rank = comm->rank();
    if (const auto call = read_call(arguments, config, *comm))
      Group::of_this_thread().add(comm, *call);
    return ncclSuccess;
  } catch (...) {
    Group::of_this_thread().record_error();
    return report_current_exception(function, rank);
  }
}

}  // namespace

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kAllReduce, input, output, count, type, 0, stream, op});
}

ncclResult_t ncclAllReduceConfig(const void* input, void* output, size_t count, ncclDataType_t type,
                                 ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream,
                                 const ncclCollConfig_t* config) {
  return submit(__func__, comm, {Operation::kAllReduce, input, output, count, type, 0, stream, op},
                config);
}

ncclResult_t ncclReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kReduce, input, output, count, type, root, stream, op});
}

ncclResult_t ncclReduceConfig(const void* input, void* output, size_t count, ncclDataType_t type,
                              ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream,
                              const ncclCollConfig_t* config) {
  return submit(__func__, comm, {Operation::kReduce, input, output, count, type, root, stream, op},
                config);
}

ncclResult_t ncclReduceScatter(const void* input, void* output, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm,
                {Operation::kReduceScatter, input, output, count, type, 0, stream, op});
}

ncclResult_t ncclReduceScatterConfig(const void* input, void* output, size_t count,
                                     ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                                     cudaStream_t stream, const ncclCollConfig_t* config) {
  return submit(__func__, comm,
                {Operation::kReduceScatter, input, output, count, type, 0, stream, op}, config);
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kAllGather, input, output, count, type, 0, stream});
}

ncclResult_t ncclAllGatherConfig(const void* input, void* output, size_t count, ncclDataType_t type,
                                 ncclComm_t comm, cudaStream_t stream,
                                 const ncclCollConfig_t* config) {
  return submit(__func__, comm, {Operation::kAllGather, input, output, count, type, 0, stream},
                config);
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kBroadcast, input, output, count, type, root, stream});
}

ncclResult_t ncclBroadcastConfig(const void* input, void* output, size_t count, ncclDataType_t type,
                                 int root, ncclComm_t comm, cudaStream_t stream,
                                 const ncclCollConfig_t* config) {
  return submit(__func__, comm, {Operation::kBroadcast, input, output, count, type, root, stream},
                config);
}

ncclResult_t ncclBcast(void* data, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kBroadcast, data, data, count, type, root, stream});
}

ncclResult_t ncclGather(const void* input, void* output, size_t count, ncclDataType_t type,
                        int root, ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kGather, input, output, count, type, root, stream});
}

ncclResult_t ncclGatherConfig(const void* input, void* output, size_t count, ncclDataType_t type,
                              int root, ncclComm_t comm, cudaStream_t stream,
                              const ncclCollConfig_t* config) {
  return submit(__func__, comm, {Operation::kGather, input, output, count, type, root, stream},
                config);
}

ncclResult_t ncclScatter(const void* input, void* output, size_t count, ncclDataType_t type,
                         int root, ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kScatter, input, output, count, type, root, stream});
}

ncclResult_t ncclScatterConfig(const void* input, void* output, size_t count, ncclDataType_t type,
                               int root, ncclComm_t comm, cudaStream_t stream,
                               const ncclCollConfig_t* config) {
  return submit(__func__, comm, {Operation::kScatter, input, output, count, type, root, stream},
                config);
}

ncclResult_t ncclAlltoAll(const void* input, void* output, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kAllToAll, input, output, count, type, 0, stream});
}

ncclResult_t ncclAlltoAllConfig(const void* input, void* output, size_t count, ncclDataType_t type,
                                ncclComm_t comm, cudaStream_t stream,
                                const ncclCollConfig_t* config) {
  return submit(__func__, comm, {Operation::kAllToAll, input, output, count, type, 0, stream},
                config);
}

ncclResult_t ncclSend(const void* input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kSend, input, nullptr, count, type, peer, stream});
}

ncclResult_t ncclRecv(void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return submit(__func__, comm, {Operation::kReceive, nullptr, output, count, type, peer, stream});
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  return guard(__func__, comm, [&](const auto& found) {
    ncclRedOp_t& created = required(op, "the place for the operator");
    if (scalar == nullptr) fail(NCAST_INVALID_ARGUMENT, "the scalar is null");
    PreMulScalar premul{&format_of(type), nullptr, {}};
    if (residence == ncclScalarDevice) {
      premul.address = scalar;
    } else if (residence == ncclScalarHostImmediate) {
      std::memcpy(premul.value.data(), scalar, premul.format->bytes_for(1));
    } else {
      fail(NCAST_INVALID_ARGUMENT, static_cast<int>(residence),
           " is neither ncclScalarDevice nor ncclScalarHostImmediate");
    }
    created = found->create_operator(premul);
  });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  return guard(__func__, comm, [&](const auto& found) { found->destroy_operator(op); });
}

ncclResult_t ncclGroupStart() {
  return guard(__func__, [] { Group::of_this_thread().start(); });
}

ncclResult_t ncclGroupEnd() {
  return guard(__func__, [] { return Group::of_this_thread().end(); });
}

ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t* estimate) {
  return guard(__func__, [&] { Group::of_this_thread().simulate(estimate); });
}
