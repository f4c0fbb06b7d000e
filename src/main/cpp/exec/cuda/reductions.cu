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

Tiling plan_tiles(const DeviceComm& comm, const collective::Call& call, DeviceAlgorithm algorithm,
                  int64_t share) {
  const collective::Request& request = call.request;
  const int width = greater(request.input_format->bits, request.output_format->bits) / 8;
  // One pack for each thread.
  const int pass = 16 * kCollectiveThreads / width;
  switch (algorithm) {
    case DeviceAlgorithm::kAllPairPacket:
    case DeviceAlgorithm::kPacket:
      // The shortest tile gives each thread one packet.
      return {share, 8 * kCollectiveThreads / comm.size / width, packet_payload(comm.size) / width,
              lesser(comm.blocks, kMostPacketBlocks)};
    case DeviceAlgorithm::kZeroCopy:
      return {share, pass / 4, 4 * pass, comm.blocks};
    default:
      // With its scales, a fused wire takes at most two bytes an element.
      return {share, pass / 4, comm.slot_bytes / (request.wire ? 2 : width), comm.blocks};
  }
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

}  // namespace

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
                      DeviceAlgorithm algorithm, const PeerBuffers& buffers, bool hardware_fp8,
                      cudaStream_t stream) {
  const KernelArgs args(comm, call.signature);
  const ReductionJob job = plan_job(comm, call, algorithm);
  const auto launch = [&](auto kernel, const auto&... rest) {
    kernel<<<job.tiling.blocks, kCollectiveThreads, 0, stream>>>(args, job, rest...);
    check_launch();
  };
  const auto run = [&](const auto& arithmetic) {
    using Fold = std::decay_t<decltype(arithmetic)>;
    if constexpr (Fold::kIsPlain) {
      if (algorithm == DeviceAlgorithm::kAllPairPacket || algorithm == DeviceAlgorithm::kPacket) {
        return launch(reduce_by_packets<Fold>, arithmetic);
      }
      if (algorithm == DeviceAlgorithm::kZeroCopy) {
        return launch(reduce_with_zero_copy<Fold>, arithmetic, buffers);
      }
    }
    launch(reduce_through_scratch<Fold>, arithmetic,
           Route{algorithm == DeviceAlgorithm::kScatterThenGather,
                 algorithm == DeviceAlgorithm::kPipeline ? 1 : 2});
  };
  if (const auto& wire = call.arithmetic.wire) {
    if (wire->fold.input.code.bits == 8)
      return run(WireFold<1>(*wire, job.tiling.tile, hardware_fp8));
    return run(WireFold<2>(*wire, job.tiling.tile, hardware_fp8));
  }
  const ReducePlan& plan = call.arithmetic.plain;
  if (CompensatedReducer::serves(plan)) return run(TrueFold<CompensatedReducer, 8>{{plan}});
  const bool is_bounded = BoundedReducer::serves(plan);
  if (!(is_bounded || plan.runs_in_float32()) || plan.input.bits != plan.output.format.bits) {
    return run(GeneralFold{plan, stays_native(plan)});
  }
  with_width(plan.input, [&](auto width) {
    if (is_bounded) return run(TrueFold<BoundedReducer, width.value>{{plan, hardware_fp8}});
    run(FloatFold<width.value>{{plan, hardware_fp8}, plan.parts});
  });
}

}  // namespace narrowcast::cuda
