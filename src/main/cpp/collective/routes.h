#pragma once

#include <vector>

#include "collective/call.h"

namespace narrowcast::collective {

struct Span {
  const void* start = nullptr;
  Range bytes;

  Place place_of(Range piece) const { return {start, piece.begin}; }
};

/// Says which bytes go from one rank to another. A pair with nothing to move gets empty spans.
class Routes {
 public:
  explicit Routes(const Call& call) : request_(call.request), rank_(call.rank()) {
    if (request_.counts == nullptr) return;
    starts_.resize(call.size() + 1);
    for (int rank = 0; rank < call.size(); ++rank) {
      starts_[rank + 1] = starts_[rank] + request_.counts[rank];
    }
  }

  Span to(int peer) const {
    if (!flows(rank_, peer)) return {};
    const bool is_cut = is(Collective::kScatter) || is(Collective::kAllToAll);
    return {request_.input, is_cut ? share(peer) : Range{0, share(rank_).count()}};
  }

  Span from(int peer) const {
    if (!flows(peer, rank_)) return {};
    const bool is_whole = is(Collective::kScatter) || is(Collective::kBroadcast);
    return {request_.output, share(is_whole ? 0 : peer)};
  }

  /// The longest span between any two ranks.
  Range longest() const {
    Range longest = share(0);
    for (int rank = 1; rank + 1 < static_cast<int>(starts_.size()); ++rank) {
      if (share(rank).count() > longest.count()) longest = share(rank);
    }
    return longest;
  }

 private:
  bool is(Collective collective) const { return request_.collective == collective; }

  bool flows(int sender, int receiver) const {
    if (!has_root(request_.collective)) return true;
    return (is(Collective::kGather) ? receiver : sender) == request_.root;
  }

  Range share(int rank) const {
    const Format& format = *request_.input_format;
    const int64_t begin = starts_.empty() ? rank * request_.count : starts_[rank];
    const int64_t count = starts_.empty() ? request_.count : starts_[rank + 1] - begin;
    return {format.bytes_for(begin), format.bytes_for(begin) + format.bytes_for(count)};
  }

  const Request& request_;
  int rank_;
  std::vector<int64_t> starts_;
};

}  // namespace narrowcast::collective
