#pragma once

#include "exec/cuda/channel.cuh"
#include "exec/cuda/folds.cuh"
#include "exec/cuda/reduction_job.cuh"

namespace narrowcast::cuda {

/// How a reduction goes through scratch.
struct Route {
  /// Whether a rank writes its own scratch for peers to read, rather than theirs.
  bool is_pulled;
  /// 1 overlaps each round's fold with its neighbours' offers and results; 2 keeps them apart.
  int32_t steps_per_round;
  /// To the other ranks.
  WarpDeal deal;
};

/// The three stages of a reduction through scratch. Plain data of a rank's own skips the scratch.
template <class Fold>
struct Stages {
  const Channel& channel;
  const ReductionJob& job;
  const Fold& arithmetic;
  bool is_pulled;
  WarpDeal deal;

  __device__ void offer(int64_t round) const {
    for_each_peer([&](int owner, const auto& warps) {
      const ReductionJob::Piece piece = job.piece(owner, round);
      std::byte* const slot = is_pulled
                                  ? channel.next_slot(channel.rank(), Channel::kOffers, owner)
                                  : channel.next_slot(owner, Channel::kOffers, channel.rank());
      if constexpr (Fold::kIsPlain) {
        warps.template copy<PeerWarps::kSource>(job.input_of(piece), slot,
                                                piece.count * job.input_width);
      } else {
        // Each rank rounds with noise of its own, as on the host.
        arithmetic.encode(job.input_of(piece), slot, piece.count,
                          Noise::index_at_step(job.first_index + piece.start, channel.rank() + 1));
      }
    });
  }

  __device__ void fold(int64_t round, Places& sources, Places& targets) const {
    const int rank = channel.rank();
    const ReductionJob::Piece mine = job.piece(rank, round);
    if (const int peer = threadIdx.x; peer < channel.size()) {
      sources.at[peer] = Fold::kIsPlain && peer == rank ? job.input_of(mine)
                         : is_pulled ? channel.last_slot(peer, Channel::kOffers, rank)
                                     : channel.last_slot(rank, Channel::kOffers, peer);
      sources.count = channel.size();
    } else if (threadIdx.x == kWarp) {
      list_targets(mine, targets);
    }
    __syncthreads();
    arithmetic.fold(sources, targets, {0, 0, job.first_index + mine.start, mine.count});
  }

  __device__ void collect(int64_t round) const {
    for_each_peer([&](int owner, const auto& warps) {
      if (!job.goes_to(channel.rank(), owner)) return;
      const ReductionJob::Piece piece = job.piece(owner, round);
      const std::byte* slot =
          channel.last_slot(is_pulled ? owner : channel.rank(), Channel::kResults, owner);
      if constexpr (Fold::kIsPlain) {
        warps.template copy<PeerWarps::kTarget>(slot, job.output_of(piece),
                                                piece.count * job.output_width);
      } else {
        arithmetic.decode(slot, job.output_of(piece), piece.count);
      }
    });
  }

 private:
  /// Plain data goes to all peers side by side. A wire's takes the whole block, a rank at a time.
  template <class Body>
  __device__ __forceinline__ void for_each_peer(const Body& body) const {
    if constexpr (Fold::kIsPlain) {
      const PeerWarps warps(deal);
      if (warps.index + 1 < channel.size()) body(channel.peer_at(warps.index + 1), warps);
    } else {
      for (int distance = 0; distance < channel.size(); ++distance) {
        body(channel.peer_at(distance), nullptr);
      }
    }
  }

  __device__ void list_targets(ReductionJob::Piece mine, Places& targets) const {
    const int rank = channel.rank();
    int count = 0;
    for (int distance = 0; distance < channel.size(); ++distance) {
      const int peer = channel.peer_at(distance);
      if (!job.goes_to(peer, rank)) continue;
      if (Fold::kIsPlain && peer == rank) {
        targets.at[count++] = job.output_of(mine);
        continue;
      }
      targets.at[count++] = channel.next_slot(is_pulled ? rank : peer, Channel::kResults, rank);
      if (is_pulled) break;
    }
    targets.count = count;
  }
};

/// The algorithms `fullmesh`, `rsag` and `rsag_pipeline`.
template <class Fold>
__device__ __forceinline__ void reduce_through_scratch(Channel& channel, const ReductionJob& job,
                                                       const Fold& arithmetic, Route route,
                                                       Places& sources, Places& targets) {
  const Stages<Fold> stages{channel, job, arithmetic, route.is_pulled, route.deal};
  const int shift = route.steps_per_round - 1;
  const int64_t last_offer = (job.tiling.rounds - 1) << shift;
  const int64_t last_step =
      last_offer + (Fold::kIsPlain && job.receiver == ReductionJob::kOwner ? 1 : 2);
  const auto has_offers = [&](int64_t step) {
    return step >= 0 && step <= last_offer && (step & shift) == 0;
  };
  for (int64_t step = 0;; ++step) {
    if (has_offers(step)) stages.offer(step >> shift);
    if (has_offers(step - 1)) stages.fold((step - 1) >> shift, sources, targets);
    if (has_offers(step - 2)) stages.collect((step - 2) >> shift);
    if (step == last_step || !channel.meet()) return;
  }
}

}  // namespace narrowcast::cuda
