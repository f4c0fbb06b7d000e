#include "base/log.h"
#include "exec/cuda/buffer_mappings.h"
#include "exec/cuda/executor.h"
#include "exec/cuda/launches.h"
#include "exec/cuda/selector.h"
#include "exec/cuda/watchdog.h"
#include "exec/host/executor.h"

namespace narrowcast::cuda {
namespace {

using collective::Call;
using collective::DeviceAlgorithm;
using collective::Ranks;
using collective::Request;
using collective::Transfer;

/// Runs collectives with the fused kernels where the ranks can reach each other's memory, and with
/// the executor over NCCL where they cannot.
class Engine final : public collective::DeviceEngine {
 public:
  Engine(Ranks& communicator, GpuTopology topology, const collective::DeviceSettings& settings)
      : communicator_(communicator),
        topology_(std::move(topology)),
        device_(settings.device),
        hardware_fp8_(info_of(device_).hardware_fp8),
        mappings_(communicator, topology_) {
    // Loading a kernel on its first use waits for those that run, which may be waiting for it.
    if (topology_.local_peers() != WorkQueue::LocalPeers::kNone) load_all_kernels(device_);
    std::string obstacle = "they are on several hosts, are over 16, or ask for it";
    try {
      if (!topology_.wants_nccl()) peers_.emplace(communicator, topology_, settings.caller);
    } catch (const Error& error) {
      if (error.status() != NCAST_DEVICE_FAILED) throw;
      obstacle = error.what();
    }
    if (!peers_) open_nccl(settings, obstacle);
    reach_ = {topology_.size(), !peers_, topology_.is_one_process() && topology_.is_one_gpu()};
    watchdog_.emplace(communicator, device_, peers_ ? &*peers_ : nullptr, nccl_,
                      topology_.local_peers());
    NARROWCAST_LOG(kInfo, kCuda, topology_.rank)
        << "on cuda:" << device_ << " reaches its peers "
        << (peers_ ? text("directly, with up to ", peers_->comm().blocks, " blocks")
                   : "through NCCL, since " + obstacle);
  }

  ~Engine() override { closing_scope_.emplace(device_); }

  int device() const override { return device_; }

  DeviceAlgorithm choose(const Request& request) const override {
    return choose_algorithm(request, reach_);
  }

  void check(DeviceAlgorithm algorithm, const Call& call) const override {
    const Request& request = call.request;
    if (algorithm == DeviceAlgorithm::kNccl) {
      NcclLink::check_reduction(request);
      if (!nccl_.is_open()) NcclLibrary::get();
      return;
    }
    if (!peers_ && algorithm != choose(request)) {
      fail(NCAST_UNSUPPORTED, name_of(algorithm), " needs ranks that reach each other's memory, ",
           "and these go through NCCL; use ", name_of(choose(request)));
    }
    check_wire_fits_staging(call);
  }

  void run(DeviceAlgorithm algorithm, const Call& call) override {
    const bool uses_nccl = !peers_ || algorithm == DeviceAlgorithm::kNccl;
    const DeviceScope scope(device_);
    stop_if_failed();
    // NCCL would hang, or mix the data up, if the ranks disagreed.
    if (uses_nccl) communicator_.host().compare(call);
    if (uses_nccl && !nccl_.is_open()) nccl_.open(communicator_, call.request.caller, nullptr);
    submit(call.request.stream, [&](cudaStream_t stream) {
      if (algorithm == DeviceAlgorithm::kNccl) return nccl_.reduce(call.request, stream);
      if (uses_nccl) return run_over_nccl(call, stream);
      if (is_reduction(call.request.collective)) return reduce_directly(algorithm, call, stream);
      move_directly(algorithm, call, stream);
    });
  }

  void run_transfers(const std::vector<Transfer>& transfers, ncast_stream given) override {
    std::vector<Transfer> remote;
    std::vector<Transfer> own_sends;
    std::vector<Transfer> own_receives;
    for (const Transfer& transfer : transfers) {
      auto& own = transfer.is_send ? own_sends : own_receives;
      (transfer.peer == topology_.rank ? own : remote).push_back(transfer);
    }
    const DeviceScope scope(device_);
    stop_if_failed();
    // NCCL compares nothing.
    if (!peers_) communicator_.host().compare(remote);
    submit(given, [&](cudaStream_t stream) {
      for (size_t i = 0; i < own_sends.size(); ++i) {
        queue_copy(own_sends[i].data, own_receives[i].data, span_of(own_sends[i]).bytes, stream);
      }
      if (peers_) return launch_transfers(peers_->comm(), remote, stream);
      nccl_.transfer(remote, stream);
    });
  }

  void compare(const Call& call) override {
    const DeviceScope scope(device_);
    stop_if_failed();
    if (!peers_) return communicator_.host().compare(call);
    // In a kernel, since a call on a GPU does not wait for its peers.
    submit(call.request.stream, [&](cudaStream_t stream) {
      launch_moves(peers_->comm(), call.signature, Moves(call.size, 0), stream);
    });
  }

  void wait_for_queued_work() override {
    const QuietDeviceScope scope(device_);
    watchdog_->queue().wait_until_done();
  }

  void look_for_faults() override { watchdog_->look_for_faults(); }

 private:
  void open_nccl(const collective::DeviceSettings& settings, const std::string& obstacle) {
    try {
      on_every_rank(communicator_, settings.caller, [&] { staging(); });
      nccl_.open(communicator_, settings.caller, static_cast<ncclComm_t>(settings.nccl_comm));
    } catch (const Error& error) {
      fail(error.status(), "the ranks' GPUs must talk through NCCL (", obstacle, "), but ",
           error.what());
    }
  }

  void stop_if_failed() {
    if (const auto failure = watchdog_->look_for_faults()) fail(NCAST_COLLECTIVE_FAILED, *failure);
  }

  template <class Launch>
  void submit(ncast_stream stream, const Launch& launch) {
    // NCCL may wait for a peer that has yet to be woken, or sent what is still in a link.
    communicator_.mesh().finish();
    watchdog_->queue().submit(static_cast<cudaStream_t>(stream), communicator_.mesh(),
                              std::cref(launch));
  }

  std::byte* staging() {
    if (!staging_) staging_ = allocate_shared(device_, kStagingBytes);
    return staging_.get();
  }

  void run_over_nccl(const Call& call, cudaStream_t stream) {
    const Executor executor{call, staging(), stream,
                            [&](const Moves& moves) { nccl_.move(moves, stream); }};
    if (!is_reduction(call.request.collective)) return executor.run_movement();
    executor.run_reduction(communicator_.topology().flat);
  }

  void reduce_directly(DeviceAlgorithm algorithm, const Call& call, cudaStream_t stream) {
    const DeviceComm& comm = peers_->comm();
    if (call.arithmetic.wire && !can_fuse_wire(call)) {
      const auto move = [&](const Moves& moves) {
        launch_moves(comm, call.signature, moves, stream);
      };
      return Executor{call, staging(), stream, move}.run_reduction(communicator_.topology().flat);
    }
    const bool has_scratch =
        algorithm == DeviceAlgorithm::kFullMesh || algorithm == DeviceAlgorithm::kScatterThenGather;
    if (call.arithmetic.wire && !has_scratch) algorithm = DeviceAlgorithm::kPipeline;
    std::optional<PeerBuffers> buffers;
    if (algorithm == DeviceAlgorithm::kZeroCopy) {
      buffers = mappings_.share(call.request, stream);
      if (!buffers) algorithm = DeviceAlgorithm::kPipeline;
    }
    launch_reduction(comm, call, algorithm, buffers.value_or(PeerBuffers{}), hardware_fp8_, stream);
  }

  void move_directly(DeviceAlgorithm algorithm, const Call& call, cudaStream_t stream) {
    const Moves moves = plan_moves(call);
    const std::optional<PeerBuffers> buffers = algorithm == DeviceAlgorithm::kZeroCopyGather
                                                   ? mappings_.share(call.request, stream)
                                                   : std::nullopt;
    if (!buffers) return launch_moves(peers_->comm(), call.signature, moves, stream);
    auto* const output = static_cast<std::byte*>(call.request.output);
    const DeviceSpan share = moves.from[call.rank];
    launch_zero_copy_gather(peers_->comm(), call.signature, {moves.to[call.rank].data, output},
                            *buffers, share.data - output, share.bytes, moves.longest, stream);
  }

  // First, so that the device is current while every other member ends. The thread that closes may
  // have none, and CUDA would then make a context on device 0.
  std::optional<QuietDeviceScope> closing_scope_;
  Ranks& communicator_;
  GpuTopology topology_;
  int device_;
  bool hardware_fp8_;
  Reach reach_{};
  std::optional<Peers> peers_;
  BufferMappings mappings_;
  std::shared_ptr<std::byte> staging_;
  NcclLink nccl_;
  // Last, so that queued work ends before the memory that it uses goes.
  std::optional<Watchdog> watchdog_;
};

}  // namespace
}  // namespace narrowcast::cuda

namespace narrowcast::collective {

std::unique_ptr<DeviceEngine> open_device_engine(Ranks& communicator,
                                                 const DeviceSettings& settings) {
  cuda::GpuTopology topology = cuda::GpuTopology::gather(communicator, settings);
  const cuda::DeviceScope scope(settings.device);
  const cuda::RelaxedCapture relaxed;
  auto engine = std::make_unique<cuda::Engine>(communicator, std::move(topology), settings);
  // Nobody launches a kernel that waits while another rank still allocates.
  communicator.all_gather(char{}, settings.caller);
  return engine;
}

}  // namespace narrowcast::collective
