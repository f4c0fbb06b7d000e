#pragma once

#include <algorithm>

#include "collective/call.h"
#include "collective/reducer.h"

namespace narrowcast::cuda {

/// Which elements each rank folds, a piece in each round, and who gets the results.
struct Shares {
  const collective::Call& call;
  int64_t granule;
  int64_t piece_length;

  bool scatters() const {
    return call.request.collective == collective::Collective::kReduceScatter;
  }

  collective::Range of(int owner) const {
    const int64_t count = call.request.count;
    if (!scatters()) return collective::even_share(count, granule, owner, call.size());
    // A block that two outputs share is folded by both.
    return {owner * count / granule * granule,
            std::min(divide_up((owner + 1) * count, granule) * granule, call.size() * count)};
  }

  collective::Range piece(int owner, int64_t round) const {
    return of(owner).piece(round, piece_length);
  }

  collective::Range longest() const {
    int64_t most = 0;
    for (int owner = 0; owner < call.size(); ++owner) most = std::max(most, of(owner).count());
    return {0, most};
  }

  bool gathers_at(int rank) const {
    return call.request.collective == collective::Collective::kAllReduce ||
           (!scatters() && rank == call.request.root);
  }
};

}  // namespace narrowcast::cuda
