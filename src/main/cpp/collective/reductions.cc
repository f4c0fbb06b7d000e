#include "collective/reductions.h"

#include "collective/plain_reducer.h"
#include "collective/wire_reducer.h"

namespace narrowcast::collective {
namespace {

// The pipelines offer a piece one round before they fold it, and collect it one round after, so a
// rank seldom waits. That leaves three frames unread on a link.
static_assert(transport::kFramesInFlight >= 3);

template <class Steps>
void fold_everywhere(Call& call, Steps& reducer) {
  const Range whole{0, call.request.count};
  const int64_t length = reducer.piece_length();
  const int64_t rounds = whole.piece_count(length);
  reducer.offer_to_all(whole.piece(0, length));
  for (int64_t round = 0; round < rounds; ++round) {
    if (round + 1 < rounds) {
      reducer.offer_to_all(whole.piece(round + 1, length));
      call.mesh.checkpoint();
    }
    reducer.fold(whole.piece(round, length));
  }
}

/// Rank r folds `share_of(r)`, and sends the result to each other rank s with `needs_results(s)`.
template <class Steps, class ShareOf, class NeedsResults>
void fold_at_owners(Call& call, Steps& reducer, const ShareOf& share_of,
                    const NeedsResults& needs_results) {
  const int64_t length = reducer.piece_length();
  int64_t rounds = 1;
  for (int owner = 0; owner < call.size(); ++owner) {
    rounds = std::max(rounds, share_of(owner).piece_count(length));
  }
  const auto piece_of = [&](int owner, int64_t round) {
    return share_of(owner).piece(round, length);
  };
  for (int64_t round = 0; round < rounds + 2; ++round) {
    if (round < rounds) {
      call.for_each_peer([&](int peer) { reducer.offer(piece_of(peer, round), peer); });
    }
    if (round >= 1 && round <= rounds) {
      const Range piece = piece_of(call.rank(), round - 1);
      reducer.fold(piece);
      call.for_each_peer([&](int peer) {
        if (needs_results(peer)) reducer.publish(piece, peer);
      });
    }
    if (round >= 2 && needs_results(call.rank())) {
      call.for_each_peer([&](int peer) { reducer.collect(piece_of(peer, round - 2), peer); });
    }
    if (rounds > 1) call.mesh.checkpoint();
  }
  reducer.finish();
}

/// Instantiates the algorithm for each reducer, which keeps virtual calls off the shortest path.
template <class Algorithm>
void with_reducer(Call& call, const Algorithm& algorithm) {
  if (call.arithmetic.wire) {
    WireReducer reducer(call);
    algorithm(reducer);
  } else {
    PlainReducer reducer(call);
    algorithm(reducer);
  }
}

}  // namespace

void reduce_all_pairs(Call& call) {
  const Request& request = call.request;
  with_reducer(call, [&](auto& reducer) {
    if (request.collective == Collective::kAllReduce) return fold_everywhere(call, reducer);
    const int64_t granule = reducer.granule();
    const auto share_of = [&](int owner) -> Range {
      if (request.collective == Collective::kReduce) {
        return {0, owner == request.root ? request.count : 0};
      }
      // A block that two outputs share is folded by both.
      return {owner * request.count / granule * granule,
              std::min(divide_up((owner + 1) * request.count, granule) * granule,
                       call.size() * request.count)};
    };
    fold_at_owners(call, reducer, share_of, [](int) { return false; });
  });
}

void reduce_scatter_then_gather(Call& call) {
  const Request& request = call.request;
  with_reducer(call, [&](auto& reducer) {
    const auto share_of = [&](int owner) {
      return even_share(request.count, reducer.granule(), owner, call.size());
    };
    const auto needs_results = [&](int rank) {
      return request.collective != Collective::kReduce || rank == request.root;
    };
    fold_at_owners(call, reducer, share_of, needs_results);
  });
}

}  // namespace narrowcast::collective
