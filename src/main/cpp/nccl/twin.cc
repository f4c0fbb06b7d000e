#include "nccl/twin.h"

#include <cstring>
#include <exception>

#include "nccl/errors.h"
#include "nccl/real.h"

namespace narrowcast::nccl {

Config::Config(const ncclConfig_t* given) {
  if (given == nullptr) return;
  constexpr size_t kLargest = 4096;
  if (given->magic != NARROWCAST_NCCL_CONFIG_MAGIC || given->size < sizeof *given ||
      given->size > kLargest) {
    fail(NCAST_INVALID_ARGUMENT, "the configuration was not set up with NCCL_CONFIG_INITIALIZER");
  }
  bytes_.resize(given->size);
  std::memcpy(bytes_.data(), given, given->size);
  for_real_nccl()->blocking = 1;
}

ncclComm_t Twin::get() const {
  if (ncclComm_t real = real_) return real;
  real::library();
  fail(NCAST_UNSUPPORTED, "this call is left to real NCCL, which needs a communicator on a GPU");
}

void Twin::run(const Call& call) const {
  ncclComm_t real = get();
  const auto& [verb, input, output, count, type, partner, stream, op] =
      static_cast<const Arguments&>(call);
  switch (verb) {
    case Verb::kAllGather:
      return NARROWCAST_CALL_REAL(ncclAllGather, input, output, count, type, real, stream);
    case Verb::kBroadcast:
      return NARROWCAST_CALL_REAL(ncclBroadcast, input, output, count, type, partner, real, stream);
    case Verb::kGather:
      return NARROWCAST_CALL_REAL(ncclGather, input, output, count, type, partner, real, stream);
    case Verb::kScatter:
      return NARROWCAST_CALL_REAL(ncclScatter, input, output, count, type, partner, real, stream);
    case Verb::kAllToAll:
      return NARROWCAST_CALL_REAL(ncclAlltoAll, input, output, count, type, real, stream);
    case Verb::kSend:
      return NARROWCAST_CALL_REAL(ncclSend, input, count, type, partner, real, stream);
    case Verb::kReceive:
      return NARROWCAST_CALL_REAL(ncclRecv, output, count, type, partner, real, stream);
    default:
      break;
  }
  if (!call.factor) return reduce(call, op);
  Factor factor = *call.factor;
  const bool is_immediate = factor.address == nullptr;
  ncclRedOp_t created = ncclSum;
  NARROWCAST_CALL_REAL(ncclRedOpCreatePreMulSum, &created,
                       is_immediate ? factor.value.data() : factor.address, type,
                       is_immediate ? ncclScalarHostImmediate : ncclScalarDevice, real);
  reduce(call, created);
  NARROWCAST_CALL_REAL(ncclRedOpDestroy, created, real);
}

void Twin::reduce(const Call& call, ncclRedOp_t op) const {
  if (call.verb == Verb::kReduce) {
    NARROWCAST_CALL_REAL(ncclReduce, call.input, call.output, call.count, call.type, op,
                         call.partner, get(), call.stream);
  } else if (call.verb == Verb::kReduceScatter) {
    NARROWCAST_CALL_REAL(ncclReduceScatter, call.input, call.output, call.count, call.type, op,
                         get(), call.stream);
  } else {
    NARROWCAST_CALL_REAL(ncclAllReduce, call.input, call.output, call.count, call.type, op, get(),
                         call.stream);
  }
}

void Twin::check_health() const {
  const std::lock_guard lock(release_mutex_);
  if (!exists()) return;
  ncclResult_t state = ncclSuccess;
  NARROWCAST_CALL_REAL(ncclCommGetAsyncError, real_, &state);
  if (state != ncclInProgress) real::check(state);
}

void Twin::destroy() {
  if (ncclComm_t real = release()) NARROWCAST_CALL_REAL(ncclCommDestroy, real);
}

void Twin::abort() noexcept {
  guard("ncclCommAbort", [this] {
    if (ncclComm_t real = release()) NARROWCAST_CALL_REAL(ncclCommAbort, real);
  });
}

ncclComm_t Twin::release() {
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
