#pragma once

#include <vector>

#include "schedule/request.h"

namespace narrowcast::collective {

/// Says which bytes of this rank's input go to each rank, and which of its output come from each,
/// in a collective that only moves data. A pair with nothing to move gets empty ranges.
class Routes {
 public:
  Routes(const Request& request, int own_rank, int size) : request_(request), rank_(own_rank) {
    if (request_.counts == nullptr) return;
    starts_.resize(size + 1);
    for (int rank = 0; rank < size; ++rank) {
      starts_[rank + 1] = starts_[rank] + request_.counts[rank];
    }
  }

  Range to(int peer) const {
    if (!flows(rank_, peer)) return {};
    const bool is_cut = is(Collective::kScatter) || is(Collective::kAllToAll);
    return is_cut ? share(peer) : Range{0, share(rank_).count()};
  }

  Range from(int peer) const {
    if (!flows(peer, rank_)) return {};
    const bool is_whole = is(Collective::kScatter) || is(Collective::kBroadcast);
    return share(is_whole ? 0 : peer);
  }

  /// The longest range between any two ranks.
  Range longest() const {
    Range longest = share(0);
    for (int rank = 1; rank + 1 < static_cast<int>(starts_.size()); ++rank) {
      if (share(rank).count() > longest.count()) longest = share(rank);
    }
    return longest;
  }

  /// Where a rank's share lies among all ranks'.
  Range share(int rank) const {
    const Format& format = *request_.input_format;
    const int64_t begin = starts_.empty() ? rank * request_.count : starts_[rank];
    const int64_t count = starts_.empty() ? request_.count : starts_[rank + 1] - begin;
    return {format.bytes_for(begin), format.bytes_for(begin) + format.bytes_for(count)};
  }

 private:
  bool is(Collective collective) const { return request_.collective == collective; }

  bool flows(int sender, int receiver) const {
    if (!has_root(request_.collective)) return true;
    return (is(Collective::kGather) ? receiver : sender) == request_.root;
  }

  const Request& request_;
  int rank_;
  std::vector<int64_t> starts_;
};

}  // namespace narrowcast::collective
