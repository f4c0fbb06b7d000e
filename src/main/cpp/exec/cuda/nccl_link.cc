#include "exec/cuda/nccl_link.h"

#include "base/nccl_numbers.h"

namespace narrowcast::cuda {
namespace {

using collective::Collective;

}  // namespace

void NcclLink::require_same_ranks(ncclComm_t adopted, const collective::Ranks& communicator) const {
  int rank = 0;
  int size = 0;
  int device = 0;
  int current = 0;
  nccl().check(nccl().ncclCommUserRank(adopted, &rank), "reading the rank");
  nccl().check(nccl().ncclCommCount(adopted, &size), "reading the size");
  nccl().check(nccl().ncclCommCuDevice(adopted, &device), "reading the device");
  check(cudaGetDevice(&current), "reading the device");
  if (rank != communicator.rank() || size != communicator.size() || device != current) {
    fail(NCAST_INVALID_ARGUMENT, "NCCL's communicator is rank ", rank, " of ", size,
         " on cuda:", device, ", but this one is rank ", communicator.rank(), " of ",
         communicator.size(), " on cuda:", current);
  }
}

NcclLink::~NcclLink() {
  if (comm_ != nullptr) nccl().ncclCommDestroy(comm_);
}

void NcclLink::open(collective::Ranks& communicator, const ncast_caller& caller,
                    ncclComm_t adopted) {
  const RelaxedCapture relaxed;
  rank_ = communicator.rank();
  struct Invitation {
    ncclUniqueId id;
    bool adopts;
  } mine{{}, adopted != nullptr};
  on_every_rank(communicator, caller, [&] {
    library_ = adopted != nullptr ? &NcclLibrary::of_caller() : &NcclLibrary::get();
    if (adopted != nullptr) return require_same_ranks(adopted, communicator);
    if (rank_ == 0) nccl().check(nccl().ncclGetUniqueId(&mine.id), "creating an id");
  });
  const std::vector<Invitation> all = communicator.all_gather(mine, caller);
  for (const Invitation& other : all) {
    if (other.adopts != mine.adopts) {
      fail(NCAST_INVALID_ARGUMENT, "some ranks bring a communicator of NCCL, and others do not");
    }
  }
  on_every_rank(communicator, caller, [&] {
    if (adopted != nullptr) return;
    const std::lock_guard lock(mutex_);
    nccl().check(nccl().ncclCommInitRank(&comm_, communicator.size(), all[0].id, rank_), "joining");
  });
  const std::lock_guard lock(mutex_);
  if (adopted != nullptr) comm_ = adopted;
  is_open_ = true;
}

template <class Calls>
void NcclLink::grouped(const char* action, const Calls& calls) {
  const std::lock_guard lock(mutex_);
  if (comm_ == nullptr) fail(NCAST_DEVICE_FAILED, "NCCL's communicator was aborted");
  nccl().check(nccl().ncclGroupStart(), action);
  // The end of a group returns the first error of its calls.
  calls();
  nccl().check(nccl().ncclGroupEnd(), action);
}

void NcclLink::move(const Moves& moves, cudaStream_t stream) {
  grouped("moving data", [&] {
    for (int peer = 0; peer < static_cast<int>(moves.to.size()); ++peer) {
      if (peer == rank_) continue;
      const DeviceSpan& to = moves.to[peer];
      const DeviceSpan& from = moves.from[peer];
      if (to.bytes != 0) nccl().ncclSend(to.data, to.bytes, ncclUint8, peer, comm_, stream);
      if (from.bytes != 0) nccl().ncclRecv(from.data, from.bytes, ncclUint8, peer, comm_, stream);
    }
  });
}

void NcclLink::transfer(const std::vector<collective::Transfer>& transfers, cudaStream_t stream) {
  grouped("sending and receiving", [&] {
    for (const collective::Transfer& transfer : transfers) {
      const DeviceSpan span = span_of(transfer);
      if (span.bytes == 0) continue;
      if (transfer.is_send) {
        nccl().ncclSend(span.data, span.bytes, ncclUint8, transfer.peer, comm_, stream);
      } else {
        nccl().ncclRecv(span.data, span.bytes, ncclUint8, transfer.peer, comm_, stream);
      }
    }
  });
}

void NcclLink::check_reduction(const collective::Request& request) {
  const Format& type = *request.input_format;
  const ReduceRequest& reduction = request.reduction;
  const auto refuse = [](const auto&... reason) {
    fail(NCAST_UNSUPPORTED, "NCCL's own reduction ", reason..., "; use another algorithm");
  };
  if (!to_nccl(kNcclTypes, type.id)) refuse("has no type ", name_of(type));
  if (!to_nccl(kNcclOperators, static_cast<int32_t>(reduction.op))) {
    refuse("has no operator ", name_of(reduction.op));
  }
  if (request.wire) refuse("has no compressed wire");
  if (request.output_format != &type) refuse("cannot change the type");
  const bool needs_more = reduction.accumulate == Accumulate::kExact ||
                          (reduction.op == Operator::kAvg && type.is_integer());
  const Format& accumulator = narrowcast::check_reduction(type, reduction, request.device);
  if (needs_more || accumulator.id != type.id) {
    refuse("accumulates in ", name_of(type), ", and this one must ",
           needs_more ? "be exact" : text("accumulate in ", name_of(accumulator)));
  }
  const CastRequest& cast = reduction.cast;
  if ((cast.rounding != Rounding::kDefault && cast.rounding != Rounding::kNearestEven) ||
      cast.overflow != Overflow::kDefault) {
    refuse("has its own rounding and overflow rules");
  }
}

void NcclLink::reduce(const collective::Request& request, cudaStream_t stream) {
  const auto type = to_nccl(kNcclTypes, request.input_format->id).value();
  const auto op = to_nccl(kNcclOperators, static_cast<int32_t>(request.reduction.op)).value();
  const void* const input = request.input;
  void* const output = request.output;
  grouped("reducing", [&] {
    if (request.collective == Collective::kAllReduce) {
      nccl().ncclAllReduce(input, output, request.count, type, op, comm_, stream);
    } else if (request.collective == Collective::kReduce) {
      nccl().ncclReduce(input, output, request.count, type, op, request.root, comm_, stream);
    } else {
      nccl().ncclReduceScatter(input, output, request.count, type, op, comm_, stream);
    }
  });
}

std::optional<std::string> NcclLink::background_error() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  ncclResult_t error = ncclSuccess;
  if (lock && comm_ != nullptr) nccl().ncclCommGetAsyncError(comm_, &error);
  if (error == ncclSuccess || error == ncclInProgress) return std::nullopt;
  return nccl().ncclGetErrorString(error);
}

void NcclLink::try_abort() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && comm_ != nullptr) nccl().ncclCommAbort(std::exchange(comm_, nullptr));
}

}  // namespace narrowcast::cuda
