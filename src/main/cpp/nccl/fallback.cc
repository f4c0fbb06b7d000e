#include "nccl/fallback.h"

#include <exception>

#include "nccl/core.h"
#include "nccl/real.h"

namespace narrowcast::nccl {

void FallbackComm::open(ncast_comm* core, Config& config) {
  const ncast_comm_state state = state_of(core);
  ncclUniqueId id{};
  if (state.rank == 0) NARROWCAST_CALL_REAL(ncclGetUniqueId, &id);
  broadcast(core, id);
  ncclComm_t real = nullptr;
  NARROWCAST_CALL_REAL(ncclCommInitRankConfig, &real, state.rank_count, id, state.rank,
                       config.for_real_nccl());
  real_ = real;
}

ncclComm_t FallbackComm::get() const {
  if (ncclComm_t real = real_) return real;
  real::library();
  fail(NCAST_UNSUPPORTED, "this call is left to real NCCL, which has no communicator of these ",
       "ranks yet: register a window first, or set NARROWCAST_NCCL_FALLBACK=device");
}

void FallbackComm::run(const Call& call) const {
  ncclComm_t real = get();
  const auto& [operation, input, output, count, type, root_or_peer, stream, op] =
      static_cast<const Arguments&>(call);
  switch (operation) {
    case Operation::kAllGather:
      return NARROWCAST_CALL_REAL(ncclAllGather, input, output, count, type, real, stream);
    case Operation::kBroadcast:
      return NARROWCAST_CALL_REAL(ncclBroadcast, input, output, count, type, root_or_peer, real,
                                  stream);
    case Operation::kGather:
      return NARROWCAST_CALL_REAL(ncclGather, input, output, count, type, root_or_peer, real,
                                  stream);
    case Operation::kScatter:
      return NARROWCAST_CALL_REAL(ncclScatter, input, output, count, type, root_or_peer, real,
                                  stream);
    case Operation::kAllToAll:
      return NARROWCAST_CALL_REAL(ncclAlltoAll, input, output, count, type, real, stream);
    case Operation::kSend:
      return NARROWCAST_CALL_REAL(ncclSend, input, count, type, root_or_peer, real, stream);
    case Operation::kReceive:
      return NARROWCAST_CALL_REAL(ncclRecv, output, count, type, root_or_peer, real, stream);
    default:
      break;
  }
  if (!call.scalar) return reduce(call, op);
  PreMulScalar scalar = *call.scalar;
  const bool is_immediate = scalar.address == nullptr;
  ncclRedOp_t created = ncclSum;
  NARROWCAST_CALL_REAL(ncclRedOpCreatePreMulSum, &created,
                       is_immediate ? scalar.value.data() : scalar.address, type,
                       is_immediate ? ncclScalarHostImmediate : ncclScalarDevice, real);
  reduce(call, created);
  NARROWCAST_CALL_REAL(ncclRedOpDestroy, created, real);
}

void FallbackComm::reduce(const Call& call, ncclRedOp_t op) const {
  if (call.operation == Operation::kReduce) {
    NARROWCAST_CALL_REAL(ncclReduce, call.input, call.output, call.count, call.type, op,
                         call.root_or_peer, get(), call.stream);
  } else if (call.operation == Operation::kReduceScatter) {
    NARROWCAST_CALL_REAL(ncclReduceScatter, call.input, call.output, call.count, call.type, op,
                         get(), call.stream);
  } else {
    NARROWCAST_CALL_REAL(ncclAllReduce, call.input, call.output, call.count, call.type, op, get(),
                         call.stream);
  }
}

void FallbackComm::check_health() const {
  const std::lock_guard lock(release_mutex_);
  if (!exists()) return;
  ncclResult_t state = ncclSuccess;
  NARROWCAST_CALL_REAL(ncclCommGetAsyncError, real_, &state);
  if (state != ncclInProgress) real::check(state);
}

void FallbackComm::revoke() {
  if (!exists()) return;
  // A release that cannot revoke ends its kernels only by an abort.
  if (real::library().ncclCommRevoke == nullptr) return abort();
  const std::lock_guard lock(release_mutex_);
  if (exists()) NARROWCAST_CALL_REAL(ncclCommRevoke, real_, 0);
}

void FallbackComm::destroy() {
  if (ncclComm_t real = release()) NARROWCAST_CALL_REAL(ncclCommDestroy, real);
}

void FallbackComm::abort() noexcept {
  guard("ncclCommAbort", [this] {
    if (ncclComm_t real = release()) NARROWCAST_CALL_REAL(ncclCommAbort, real);
  });
}

ncclComm_t FallbackComm::release() {
  const std::lock_guard lock(release_mutex_);
  return real_.exchange(nullptr);
}

void in_real_group(const std::function<void()>& body, ncclSimInfo_t* estimate) {
  NARROWCAST_CALL_REAL(ncclGroupStart);
  std::exception_ptr failure;
  try {
    body();
  } catch (...) {
    // The group must end all the same, or this thread's later calls would wait in it.
    failure = std::current_exception();
  }
  if (estimate != nullptr) {
    NARROWCAST_CALL_REAL(ncclGroupSimulateEnd, estimate);
  } else {
    NARROWCAST_CALL_REAL(ncclGroupEnd);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace narrowcast::nccl
