#include "nccl/comm.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "nccl/errors.h"
#include "nccl/premul.h"

namespace narrowcast::nccl {

Comm::Comm(Core core, std::unique_ptr<FallbackComm> fallback, Setup setup, uint64_t id)
    : setup_(std::move(setup)), id_(id), core_(std::move(core)), fallback_(std::move(fallback)) {
  ncast_comm_state state{};
  state.size = sizeof state;
  check(ncast_comm_query(core_.get(), &state));
  rank_ = state.rank;
  size_ = state.rank_count;
  NARROWCAST_LOG(kInfo, kNccl, rank_)
      << "a communicator of " << size_ << " is ready on "
      << (device() == NCAST_CPU ? "the CPU" : text("cuda:", device()))
      << (fallback_->exists() ? ", with real NCCL" : ", standing alone");
}

ncclRedOp_t Comm::create_operator(const PreMulScalar& scalar) {
  const std::lock_guard lock(operators_mutex_);
  ncclRedOp_t op = ncclNumOps;
  while (!operators_.emplace(op, scalar).second) op = static_cast<ncclRedOp_t>(op + 1);
  return op;
}

void Comm::destroy_operator(ncclRedOp_t op) {
  const std::lock_guard lock(operators_mutex_);
  if (operators_.erase(op) == 0) {
    fail(NCAST_INVALID_ARGUMENT, "operator ", static_cast<int>(op),
         " was not created on this communicator, or is destroyed already");
  }
}

std::optional<PreMulScalar> Comm::scalar_of(ncclRedOp_t op) const {
  const std::lock_guard lock(operators_mutex_);
  const auto found = operators_.find(op);
  return found == operators_.end() ? std::nullopt : std::optional(found->second);
}

void Comm::run(const std::vector<Call>& calls) {
  const std::lock_guard lock(call_mutex_);
  require_not_finalized();
  const driver::DeviceScope scope(device());
  for (const Call& call : calls) {
    if (call.is_for_real_nccl || call.is_transfer()) continue;
    run_collective(call);
    // At once, since the next may be refused while this one waits on the GPU.
    remember_queued(call);
  }
  exchange(calls, NCAST_CPU);
  if (device() == NCAST_CPU) return;
  exchange(calls, device());
  const auto is_for_real_nccl = [](const Call& call) { return call.is_for_real_nccl; };
  if (std::any_of(calls.begin(), calls.end(), is_for_real_nccl)) {
    in_real_group([&] {
      for (const Call& call : calls) {
        if (call.is_for_real_nccl) fallback_->run(call);
      }
    });
  }
  const auto last = std::find_if(calls.rbegin(), calls.rend(), [](const Call& call) {
    return call.device != NCAST_CPU && (call.is_for_real_nccl || call.is_transfer());
  });
  if (last != calls.rend()) remember_queued(*last);
}

void Comm::run_collective(const Call& call) {
  ncast_request request{};
  request.size = sizeof request;
  request.collective = call.traits().code;
  request.root = call.root_or_peer;
  request.input = &call.from;
  request.output = &call.to;
  request.stream = call.stream;
  ncast_reduce_options reduction{};
  std::optional<PreMulInput> product;
  if (call.is_reduction()) {
    if (call.scalar) {
      request.input = &product.emplace(call.from, *call.scalar, call.stream).buffer();
    }
    reduction = setup_.settings.reduction_for(request.input->type, call.reduction_op, call.device);
    // Narrow data that was widened to be multiplied is not float32 traffic.
    if (call.from.type != NCAST_FLOAT32) reduction.wire = nullptr;
    request.reduction = &reduction;
  }
  check(ncast_comm_run(core_.get(), &request));
}

void Comm::exchange(const std::vector<Call>& calls, int device) {
  std::vector<ncast_transfer> transfers;
  std::set<cudaStream_t> streams;
  for (const Call& call : calls) {
    if (call.is_for_real_nccl || !call.is_transfer() || call.device != device) continue;
    transfers.push_back({call.operation == Operation::kSend ? call.from : call.to,
                         call.traits().code, call.root_or_peer});
    streams.insert(call.stream);
  }
  if (transfers.empty()) return;

  // One stream does the work, between all that was queued on the others and all that will be.
  cudaStream_t worker = streams.extract(streams.begin()).value();
  std::optional<driver::Event> link;
  if (device != NCAST_CPU && !streams.empty()) link.emplace();
  const auto order = [&](cudaStream_t earlier, cudaStream_t later) {
    if (!link) return;
    link->record(earlier);
    link->make_wait(later);
  };
  for (cudaStream_t other : streams) order(other, worker);
  check(ncast_comm_exchange(core_.get(), transfers.data(), static_cast<int32_t>(transfers.size()),
                            worker, nullptr));
  for (cudaStream_t other : streams) order(worker, other);
}

void Comm::remember_queued(const Call& call) {
  if (call.device == NCAST_CPU) return;
  if (driver::is_capturing(call.stream)) {
    was_captured_ = true;
    return;
  }
  if (!latest_work_) latest_work_.emplace();
  latest_work_->record(call.stream);
}

Core Comm::split(int color, int key) {
  const std::lock_guard lock(call_mutex_);
  require_not_finalized();
  ncast_comm* part = nullptr;
  check(ncast_comm_split(core_.get(), color, key, nullptr, &part));
  return Core(part);
}

void Comm::check_health() const {
  check(ncast_comm_check(core_.get()));
  fallback_->check_health();
}

void Comm::finalize() {
  const std::lock_guard lock(call_mutex_);
  is_finalized_ = true;
  if (latest_work_) latest_work_->wait();
}

void Comm::destroy() {
  fallback_->destroy();
  NARROWCAST_LOG(kInfo, kNccl, rank_) << "a communicator of " << size_ << " is destroyed";
}

void Comm::revoke() { check(ncast_comm_abort(core_.get(), "it gave up its communicator")); }

void Comm::stop() {
  // Many programs abort to shut down, while slower ranks are still in the last collective.
  if (!is_idle()) revoke();
}

void Comm::abort() {
  fallback_->abort();
  NARROWCAST_LOG(kInfo, kNccl, rank_) << "a communicator of " << size_ << " is aborted";
}

void Comm::require_not_finalized() const {
  if (is_finalized_) fail(NCAST_INVALID_STATE, "the communicator was finalized or aborted");
}

bool Comm::is_idle() {
  const std::unique_lock lock(call_mutex_, std::try_to_lock);
  if (!lock) return false;
  // A call that is about to take the lock must not start to wait for peers.
  is_finalized_ = true;
  return !was_captured_ && (!latest_work_ || latest_work_->is_done());
}

}  // namespace narrowcast::nccl
