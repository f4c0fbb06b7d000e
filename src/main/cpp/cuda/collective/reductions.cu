#include "cuda/collective/folds.cuh"
#include "cuda/collective/packets.cuh"
#include "cuda/collective/zero_copy.cuh"

namespace narrowcast::cuda {
namespace {

using collective::Collective;
using collective::DeviceAlgorithm;

/// Who folds which elements, and who gets the results. Each rank owns a share, and gets all ranks'
/// inputs to it, so the bits do not depend on the algorithm.
struct Job {
  static constexpr int kEveryRank = -1;
  static constexpr int kOwner = -2;

  std::byte* input;
  std::byte* output;
  int64_t count;
  int64_t share;
  /// From one rank's share to the next; 0 where every rank folds everything.
  int64_t share_stride;
  /// The element that this rank's output starts with.
  int64_t output_start;
  int64_t first_index;
  /// The rank that gets the results, or one of the constants above.
  int32_t receiver;
  int32_t input_width;
  int32_t output_width;
  Tiling tiling;

  struct Piece {
    int64_t start;
    int count;
  };

  /// This block's part of an owner's share.
  __device__ Piece piece(int owner, int64_t round) const {
    const int64_t begin = owner * share_stride;
    const int64_t start = begin + tiling.start(round);
    return {start, tiling.length(start, lesser(begin + share, count))};
  }

  __device__ bool goes_to(int rank, int owner) const {
    return receiver == kEveryRank || rank == (receiver == kOwner ? owner : receiver);
  }

  __device__ std::byte* input_of(Piece piece) const { return input + piece.start * input_width; }

  __device__ std::byte* output_of(Piece piece) const {
    return output + (piece.start - output_start) * output_width;
  }
};

/// How a reduction goes through scratch.
struct Route {
  /// Whether a rank writes its own scratch for peers to read, rather than theirs.
  bool is_pulled;
  /// 1 overlaps each round's fold with its neighbours' offers and results; 2 keeps them apart.
  int32_t steps_per_round;
};

template <class Fold>
COLLECTIVE_KERNEL reduce_by_packets(const __grid_constant__ Assembly assembly,
                                    const __grid_constant__ Job job,
                                    const __grid_constant__ Fold arithmetic) {
  alignas(16) __shared__ std::byte offers[kPacketRoundBytes];
  alignas(16) __shared__ std::byte result[packet_payload(1)];
  __shared__ Places sources;
  __shared__ Places targets;
  Crew crew(assembly);
  const int rank = crew.rank();
  const uint32_t rounds_before = crew.lane_of(rank).packet_rounds;
  if (!crew.start()) return;
  const int payload = packet_payload(crew.size());
  const bool keeps_results = job.receiver == Job::kOwner;
  if (threadIdx.x < kMostPeers) sources.at[threadIdx.x] = offers + threadIdx.x * payload;
  if (threadIdx.x == 0) {
    sources.count = crew.size();
    targets.at[0] = keeps_results ? job.output : result;
    targets.count = 1;
  }

  for (int64_t round = 0; round < job.tiling.rounds; ++round) {
    const Packets packets(assembly, rounds_before + round);
    const Job::Piece mine = job.piece(rank, round);
    const int longest = job.piece(0, round).count;
    // The step orders no data. It checks the call, and keeps a rank from running two rounds ahead.
    crew.signal(kRelaxed);
    packets.send(Crew::kOffers, longest * job.input_width, [&](int owner) {
      const Job::Piece piece = job.piece(owner, round);
      return Packets::Bytes{job.input_of(piece), piece.count * job.input_width};
    });
    const auto offer_of = [&](int peer) {
      return Packets::Bytes{offers + peer * payload, mine.count * job.input_width};
    };
    if (!crew.wait(kRelaxed)) return;
    if (!packets.receive(Crew::kOffers, mine.count * job.input_width, offer_of)) return;
    const int64_t target_offset = keeps_results ? job.output_of(mine) - job.output : 0;
    arithmetic.fold(sources, targets, {0, target_offset, job.first_index + mine.start, mine.count});
    if (!keeps_results) {
      __syncthreads();
      packets.send(Crew::kResults, mine.count * job.output_width, [&](int peer) {
        return Packets::Bytes{result, job.goes_to(peer, rank) ? mine.count * job.output_width : 0};
      });
      const auto result_of = [&](int owner) {
        const Job::Piece piece = job.piece(owner, round);
        return Packets::Bytes{job.output_of(piece),
                              job.goes_to(rank, owner) ? piece.count * job.output_width : 0};
      };
      if (!packets.receive(Crew::kResults, longest * job.output_width, result_of)) return;
    }
    packets.finish();
  }
  if (threadIdx.x == 0) crew.lane_of(rank).packet_rounds = rounds_before + job.tiling.rounds;
}

/// The three stages of a reduction through scratch. Plain data of a rank's own skips the scratch.
template <class Fold>
struct Stages {
  const Crew& crew;
  const Job& job;
  const Fold& arithmetic;
  bool is_pulled;

  __device__ void offer(int64_t round) const {
    for (int distance = Fold::kIsPlain ? 1 : 0; distance < crew.size(); ++distance) {
      const int owner = crew.peer_at(distance);
      const Job::Piece piece = job.piece(owner, round);
      std::byte* const slot = is_pulled ? crew.next_slot(crew.rank(), Crew::kOffers, owner)
                                        : crew.next_slot(owner, Crew::kOffers, crew.rank());
      if constexpr (Fold::kIsPlain) {
        copy_tile(job.input_of(piece), slot, piece.count * job.input_width);
      } else {
        // Each rank rounds with noise of its own, as on the host.
        arithmetic.encode(job.input_of(piece), slot, piece.count,
                          Noise::index_at_step(job.first_index + piece.start, crew.rank() + 1));
      }
    }
  }

  __device__ void fold(int64_t round, Places& sources, Places& targets) const {
    const int rank = crew.rank();
    const Job::Piece mine = job.piece(rank, round);
    if (const int peer = threadIdx.x; peer < crew.size()) {
      sources.at[peer] = Fold::kIsPlain && peer == rank ? job.input_of(mine)
                         : is_pulled                    ? crew.last_slot(peer, Crew::kOffers, rank)
                                                        : crew.last_slot(rank, Crew::kOffers, peer);
      sources.count = crew.size();
    } else if (threadIdx.x == kWarp) {
      list_targets(mine, targets);
    }
    __syncthreads();
    arithmetic.fold(sources, targets, {0, 0, job.first_index + mine.start, mine.count});
  }

  __device__ void collect(int64_t round) const {
    for (int distance = Fold::kIsPlain ? 1 : 0; distance < crew.size(); ++distance) {
      const int owner = crew.peer_at(distance);
      if (!job.goes_to(crew.rank(), owner)) continue;
      const Job::Piece piece = job.piece(owner, round);
      const std::byte* slot =
          crew.last_slot(is_pulled ? owner : crew.rank(), Crew::kResults, owner);
      if constexpr (Fold::kIsPlain) {
        copy_tile(slot, job.output_of(piece), piece.count * job.output_width);
      } else {
        arithmetic.decode(slot, job.output_of(piece), piece.count);
      }
    }
  }

 private:
  __device__ void list_targets(Job::Piece mine, Places& targets) const {
    const int rank = crew.rank();
    int count = 0;
    for (int distance = 0; distance < crew.size(); ++distance) {
      const int peer = crew.peer_at(distance);
      if (!job.goes_to(peer, rank)) continue;
      if (Fold::kIsPlain && peer == rank) {
        targets.at[count++] = job.output_of(mine);
        continue;
      }
      targets.at[count++] = crew.next_slot(is_pulled ? rank : peer, Crew::kResults, rank);
      if (is_pulled) break;
    }
    targets.count = count;
  }
};

template <class Fold>
COLLECTIVE_KERNEL reduce_through_scratch(const __grid_constant__ Assembly assembly,
                                         const __grid_constant__ Job job,
                                         const __grid_constant__ Fold arithmetic,
                                         const Route route) {
  __shared__ Places sources;
  __shared__ Places targets;
  Crew crew(assembly);
  if (!crew.start()) return;
  const Stages<Fold> stages{crew, job, arithmetic, route.is_pulled};
  const int shift = route.steps_per_round - 1;
  const int64_t last_offer = (job.tiling.rounds - 1) << shift;
  const int64_t last_step = last_offer + (Fold::kIsPlain && job.receiver == Job::kOwner ? 1 : 2);
  const auto has_offers = [&](int64_t step) {
    return step >= 0 && step <= last_offer && (step & shift) == 0;
  };
  for (int64_t step = 0;; ++step) {
    if (has_offers(step)) stages.offer(step >> shift);
    if (has_offers(step - 1)) stages.fold((step - 1) >> shift, sources, targets);
    if (has_offers(step - 2)) stages.collect((step - 2) >> shift);
    if (step == last_step || !crew.meet()) return;
  }
}

template <class Fold>
COLLECTIVE_KERNEL reduce_with_zero_copy(const __grid_constant__ Assembly assembly,
                                        const __grid_constant__ Job job,
                                        const __grid_constant__ Fold arithmetic,
                                        const __grid_constant__ PeerBuffers mapped) {
  __shared__ Places sources;
  __shared__ Places targets;
  Crew crew(assembly);
  if (!crew.start() || !share_buffers(crew, {job.input, job.output})) return;
  const int rank = crew.rank();
  if (const int k = threadIdx.x; k < crew.size()) {
    const bool to_all = job.receiver == Job::kEveryRank;
    const int receiver = to_all                        ? crew.peer_at(k)
                         : job.receiver == Job::kOwner ? rank
                                                       : job.receiver;
    sources.at[k] = const_cast<std::byte*>(buffers_of(crew, mapped, k).input);
    targets.at[k] = buffers_of(crew, mapped, receiver).output;
    sources.count = crew.size();
    targets.count = to_all ? crew.size() : 1;
  }
  __syncthreads();
  for (int64_t round = 0; round < job.tiling.rounds; ++round) {
    const Job::Piece mine = job.piece(rank, round);
    arithmetic.fold(
        sources, targets,
        {mine.start * job.input_width, (mine.start - job.output_start) * job.output_width,
         job.first_index + mine.start, mine.count});
  }
  crew.meet();
}

Tiling plan_tiles(const Team& team, const collective::Call& call, DeviceAlgorithm algorithm,
                  int64_t share) {
  const collective::Request& request = call.request;
  const int width = greater(request.input_format->bits, request.output_format->bits) / 8;
  // One pack for each thread.
  const int pass = 16 * kCollectiveThreads / width;
  switch (algorithm) {
    case DeviceAlgorithm::kAllPairPacket:
    case DeviceAlgorithm::kPacket:
      // The shortest tile gives each thread one packet.
      return {share, 8 * kCollectiveThreads / team.size / width, packet_payload(team.size) / width,
              lesser(team.blocks, kMostPacketBlocks)};
    case DeviceAlgorithm::kZeroCopy:
      return {share, pass / 4, 4 * pass, team.blocks};
    default:
      // With its scales, a fused wire takes at most two bytes an element.
      return {share, pass / 4, team.slot_bytes / (request.wire ? 2 : width), team.blocks};
  }
}

Job plan_job(const Team& team, const collective::Call& call, DeviceAlgorithm algorithm) {
  const collective::Request& request = call.request;
  const bool scatters = request.collective == Collective::kReduceScatter;
  const bool folds_all = algorithm == DeviceAlgorithm::kAllPairPacket;
  const int64_t share = scatters || folds_all
                            ? request.count
                            : round_up(divide_up(request.count, team.size), kGranule);
  const int gatherer = request.collective == Collective::kReduce ? request.root : Job::kEveryRank;
  return {static_cast<std::byte*>(const_cast<void*>(request.input)),
          static_cast<std::byte*>(request.output),
          scatters ? team.size * request.count : request.count,
          share,
          folds_all ? 0 : share,
          scatters ? team.rank * share : 0,
          request.reduction.cast.first_index,
          scatters || folds_all ? Job::kOwner : gatherer,
          request.input_format->bits / 8,
          request.output_format->bits / 8,
          plan_tiles(team, call, algorithm, share)};
}

}  // namespace

bool can_fuse_wire(const collective::Call& call) {
  const collective::WirePlan& wire = call.arithmetic.wire.value();
  const Scheme& scheme = wire.fold.input;
  const int64_t block = wire.block();
  if (call.request.residual != nullptr || scheme.code.bits < 8 || scheme.code.bits > 16)
    return false;
  if (!scheme.is_scaled()) return true;
  const bool shares_cut_blocks =
      call.request.collective == Collective::kReduceScatter && call.request.count % block != 0;
  return block >= 4 && kGranule % block == 0 && !shares_cut_blocks;
}

void launch_reduction(const Team& team, const collective::Call& call, DeviceAlgorithm algorithm,
                      const PeerBuffers& buffers, bool hardware_fp8, cudaStream_t stream) {
  const Assembly assembly(team, call.signature);
  const Job job = plan_job(team, call, algorithm);
  const auto launch = [&](auto kernel, const auto&... rest) {
    kernel<<<job.tiling.blocks, kCollectiveThreads, 0, stream>>>(assembly, job, rest...);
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
  if (!plan.runs_in_float32() || plan.input.bits != plan.output.format.bits) {
    return run(GeneralFold{plan, stays_native(plan)});
  }
  const FloatReducer reducer(plan, hardware_fp8);
  if (plan.input.bits == 8) return run(FloatFold<1>{reducer, plan.parts, plan.is_wide_sum()});
  if (plan.input.bits == 16) return run(FloatFold<2>{reducer, plan.parts, plan.is_wide_sum()});
  run(FloatFold<4>{reducer, plan.parts, plan.is_wide_sum()});
}

}  // namespace narrowcast::cuda
