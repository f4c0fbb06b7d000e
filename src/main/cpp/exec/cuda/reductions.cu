#include "exec/cuda/launches.h"
#include "exec/cuda/reduce_by_packets.cuh"
#include "exec/cuda/reduce_through_scratch.cuh"
#include "exec/cuda/reduce_with_zero_copy.cuh"
#include "exec/cuda/wire_fold.cuh"

// The kernels are compiled together, so that they share one copy of `GeneralFold`.
namespace narrowcast::cuda {
namespace {

using collective::Collective;
using collective::DeviceAlgorithm;

/// Both ways deal the same tiles to the same blocks, so each block can choose for itself.
template <class Fold>
COLLECTIVE_KERNEL reduce_in_tiles(const __grid_constant__ KernelArgs args,
                                  const __grid_constant__ ReductionJob job,
                                  const __grid_constant__ Fold arithmetic, const Route route,
                                  const __grid_constant__ BufferOffer offer) {
  __shared__ Places sources;
  __shared__ Places targets;
  await_earlier_kernel();
  Channel channel(args);
  if (!channel.start()) return;
  if constexpr (Fold::kIsPlain) {
    const Sharing sharing = share_buffers(channel, offer, job.input, job.output);
    if (sharing == Sharing::kFailed) return;
    if (sharing == Sharing::kShared) {
      return reduce_with_zero_copy(channel, job, arithmetic, sources, targets);
    }
  }
  reduce_through_scratch(channel, job, arithmetic, route, sources, targets);
}

Tiling plan_tiles(const DeviceComm& comm, const collective::Call& call, DeviceAlgorithm algorithm,
                  int64_t share) {
  const collective::Request& request = call.request;
  const int width = greater(request.input_format->bits, request.output_format->bits) / 8;
  if (sends_packets(algorithm)) {
    constexpr int kShortestBytes = 1024;
    return {share, kShortestBytes / width, packet_payload(comm.size) / width,
            lesser(comm.blocks, kMostPacketBlocks)};
  }
  // One pack for each thread. Each block pays for its own fences, so shorter tiles are slower.
  constexpr int kPassBytes = 16 * kCollectiveThreads;
  // With its scales, a fused wire takes at most two bytes an element.
  if (request.wire) return {share, kPassBytes / 4 / width, comm.slot_bytes / 2, comm.blocks};
  // Scratch is written and then read at once, so what a step takes of it should stay in the cache.
  constexpr int kStepBytes = 2 << 20;
  const int passes = greater(kStepBytes / (comm.blocks * comm.size * kPassBytes), 1);
  return {share, kPassBytes / width, lesser(passes * kPassBytes, comm.slot_bytes) / width,
          comm.blocks};
}

ReductionJob plan_job(const DeviceComm& comm, const collective::Call& call,
                      DeviceAlgorithm algorithm) {
  const collective::Request& request = call.request;
  const bool scatters = request.collective == Collective::kReduceScatter;
  const bool folds_all = algorithm == DeviceAlgorithm::kAllPairPacket;
  const int64_t share = scatters || folds_all
                            ? request.count
                            : collective::share_stride(request.count, kGranule, comm.size);
  const int gatherer =
      request.collective == Collective::kReduce ? request.root : ReductionJob::kEveryRank;
  return {static_cast<std::byte*>(const_cast<void*>(request.input)),
          static_cast<std::byte*>(request.output),
          scatters ? comm.size * request.count : request.count,
          share,
          folds_all ? 0 : share,
          scatters ? comm.rank * share : 0,
          request.reduction.cast.first_index,
          scatters || folds_all ? ReductionJob::kOwner : gatherer,
          request.input_format->bits / 8,
          request.output_format->bits / 8,
          plan_tiles(comm, call, algorithm, share)};
}

/// Calls `body(fold)` with the arithmetic of a call that has no wire.
template <class Body>
void with_fold(const ReducePlan& plan, bool hardware_fp8, const Body& body) {
  if (CompensatedReducer::serves(plan)) return body(TrueFold<CompensatedReducer, 8>{{plan}});
  const bool is_bounded = BoundedReducer::serves(plan);
  if (!(is_bounded || plan.runs_in_float32()) || plan.input.bits != plan.output.format.bits) {
    return body(GeneralFold{plan, stays_native(plan)});
  }
  with_width(plan.input, [&](auto width) {
    if (is_bounded) return body(TrueFold<BoundedReducer, width.value>{{plan, hardware_fp8}});
    body(FloatFold<width.value>{{plan, hardware_fp8}, plan.parts});
  });
}

}  // namespace

Hardware Hardware::of(int device) {
  // A new GPU may be running code that was built for an old one, and has no wait in it.
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, module_anchor), "reading a kernel's attributes");
  return {info_of(device).hardware_fp8, built.ptxVersion >= 90};
}

bool can_fuse_wire(const collective::Call& call) {
  const collective::WirePlan& wire = call.arithmetic.wire.value();
  const Scheme& scheme = wire.fold.input;
  const int64_t block = wire.block();
  const bool is_float32 = call.request.input_format->id == NCAST_FLOAT32 &&
                          call.request.output_format->id == NCAST_FLOAT32;
  if (!is_float32 || call.request.residual != nullptr || scheme.code.is_packed() ||
      scheme.code.bits > 16) {
    return false;
  }
  if (!scheme.is_scaled()) return true;
  const bool shares_cut_blocks =
      call.request.collective == Collective::kReduceScatter && call.request.count % block != 0;
  return block >= 4 && kGranule % block == 0 && !shares_cut_blocks;
}

void launch_reduction(const DeviceComm& comm, const collective::Call& call,
                      DeviceAlgorithm algorithm, const BufferOffer& offer, const Hardware& hardware,
                      cudaStream_t stream) {
  const ReductionJob job = plan_job(comm, call, algorithm);
  const Route route{
      algorithm != DeviceAlgorithm::kFullMesh,
      algorithm == DeviceAlgorithm::kPipeline || algorithm == DeviceAlgorithm::kZeroCopy ? 1 : 2,
      WarpDeal(comm.size - 1)};
  const auto launch = [&](const auto& arithmetic) {
    launch_kernel(reduce_in_tiles<std::decay_t<decltype(arithmetic)>>, job.tiling.blocks,
                  hardware.launches_early, stream, KernelArgs(comm, call.signature), job,
                  arithmetic, route, offer);
  };
  const auto& wire = call.arithmetic.wire;
  if (!wire) return with_fold(call.arithmetic.plain, hardware.has_fp8, launch);
  if (wire->fold.input.code.bits == 8) {
    return launch(WireFold<1>(*wire, job.tiling.tile, hardware.has_fp8));
  }
  launch(WireFold<2>(*wire, job.tiling.tile, hardware.has_fp8));
}

void launch_packets(const DeviceComm& comm, const std::vector<SmallCall>& reductions,
                    const Hardware& hardware, cudaStream_t stream) {
  PacketRounds rounds{WarpDeal(comm.size), packet_payload(comm.size), 0, {}};
  int blocks = 0;
  const auto launch = [&](const auto& arithmetic) {
    launch_kernel(reduce_by_packets<std::decay_t<decltype(arithmetic)>>, std::exchange(blocks, 0),
                  hardware.launches_early, stream, comm, arithmetic, rounds);
    rounds.count = 0;
  };
  const ReducePlan& plan = reductions.front().call.arithmetic.plain;
  for (const auto& [call, algorithm] : reductions) {
    const ReductionJob job = plan_job(comm, call, algorithm);
    const CallId id(comm, call.signature);
    for (int64_t round = 0; round < job.tiling.rounds; ++round) {
      if (rounds.count == kMostFusedCalls) with_fold(plan, hardware.has_fp8, launch);
      rounds.at[rounds.count++] = {id, job, round, comm.rank, comm.size};
      blocks = greater(blocks, job.tiling.blocks);
    }
  }
  with_fold(plan, hardware.has_fp8, launch);
}

}  // namespace narrowcast::cuda
