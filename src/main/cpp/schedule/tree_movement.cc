#include "schedule/tree_movement.h"

namespace narrowcast::collective {
namespace {

std::vector<int64_t> starts_in_row(const Request& request, const Routes& routes,
                                   const Hierarchy& hierarchy) {
  std::vector<int64_t> starts(hierarchy.size() + 1);
  for (int place = 0; place < hierarchy.size(); ++place) {
    const int rank = hierarchy.rank_at(place);
    const bool has_share = request.collective != Collective::kBroadcast || rank == request.root;
    starts[place + 1] = starts[place] + (has_share ? routes.share(rank).count() : 0);
  }
  return starts;
}

}  // namespace

TreeMovementSchedule::TreeMovementSchedule(const Request& request, int rank,
                                           const Hierarchy& hierarchy, int64_t frame_bytes,
                                           int64_t shortest_share)
    : request_(request),
      routes_(request, rank, hierarchy.size()),
      is_rooted_(request.collective == Collective::kGather ||
                 request.collective == Collective::kScatter),
      holds_all_(!is_rooted_ || rank == request.root),
      starts_(starts_in_row(request, routes_, hierarchy)),
      trees_(is_rooted_ ? ChunkTrees::rooted_at(hierarchy, rank, request.root)
                        : ChunkTrees(hierarchy, rank, starts_.back() / shortest_share)),
      frame_bytes_(frame_bytes) {
  const int64_t period = trees_.period();
  chunk_count_ = period * even_share(starts_.back(), 1, 0, period).piece_count(frame_bytes);
  const int leaf = trees_.leaf_depth();
  const int64_t top = trees_.time_to(leaf);
  for (int depth = leaf; depth > 0; --depth) lags_.push_back(top - trees_.time_to(depth));
  for (int depth = 0; depth <= leaf; ++depth) lags_.push_back(top + trees_.time_to(depth));
}

void TreeMovementSchedule::append(int64_t number, int stage, Steps& steps) {
  const int leaf = trees_.leaf_depth();
  const int depth = std::abs(stage - leaf);
  const int first_owned = trees_.first_owned_depth(number);
  if (depth < first_owned) return;
  const int64_t period = trees_.period();
  const Chunk chunk{
      number,
      even_share(starts_.back(), 1, number % period, period).piece(number / period, frame_bytes_)};
  const Group& group = trees_.group(depth);
  const bool has_parent = depth == first_owned && depth > 0;
  const int parent = has_parent ? trees_.owner(trees_.group(depth - 1), number) : -1;
  const bool scatters = request_.collective == Collective::kScatter;

  if (stage <= leaf) {
    if (depth == leaf && !scatters) copy_own_share(chunk, true, steps);
    if (depth < leaf) {
      trees_.for_other_children(depth, [&](const Group& child) {
        exchange(chunk, going_up(child, chunk), trees_.owner(child, number), false, steps);
      });
    }
    if (has_parent) exchange(chunk, going_up(group, chunk), parent, true, steps);
  }
  if (stage >= leaf) {
    if (has_parent) exchange(chunk, coming_down(group, chunk), parent, false, steps);
    if (depth < leaf) {
      trees_.for_other_children(depth, [&](const Group& child) {
        exchange(chunk, coming_down(child, chunk), trees_.owner(child, number), true, steps);
      });
    }
    if (depth == leaf && scatters) copy_own_share(chunk, false, steps);
    if (depth == leaf) release(scratch_of(number));
  }
}

Range TreeMovementSchedule::going_up(const Group& group, const Chunk& chunk) const {
  return request_.collective == Collective::kScatter ? Range{}
                                                     : chunk.range.overlap(range_of(group));
}

Range TreeMovementSchedule::coming_down(const Group& group, const Chunk& chunk) const {
  const Range own = chunk.range.overlap(range_of(group));
  if (is_rooted_) return request_.collective == Collective::kScatter ? own : Range{};
  if (own.is_empty()) return chunk.range;
  if (own.begin == chunk.range.begin) return {own.end, chunk.range.end};
  // A group whose part lies in the middle gets it back, which is cheaper than a second frame.
  return own.end == chunk.range.end ? Range{chunk.range.begin, own.begin} : chunk.range;
}

template <class Visit>
void TreeMovementSchedule::for_each_part(const Chunk& chunk, Range range, const Visit& visit) {
  if (!holds_all_) {
    const int scratch = scratch_of(chunk.number);
    return visit(
        range, End{End::Kind::kScratch, Form::kBytes, scratch < 0 ? acquire(chunk.number) : scratch,
                   range.begin - chunk.range.begin});
  }
  const Hierarchy& hierarchy = trees_.hierarchy();
  const auto kind =
      request_.collective == Collective::kScatter ? End::Kind::kInput : End::Kind::kOutput;
  if (hierarchy.is_in_rank_order() || request_.collective == Collective::kBroadcast) {
    return visit(range, End{kind, Form::kBytes, 0, range.begin});
  }
  auto place = static_cast<int>(std::upper_bound(starts_.begin(), starts_.end(), range.begin) -
                                starts_.begin() - 1);
  for (; starts_[place] < range.end; ++place) {
    const Range part = range.overlap({starts_[place], starts_[place + 1]});
    const int64_t start = routes_.share(hierarchy.rank_at(place)).begin;
    if (!part.is_empty())
      visit(part, End{kind, Form::kBytes, 0, start + part.begin - starts_[place]});
  }
}

void TreeMovementSchedule::exchange(const Chunk& chunk, Range range, int peer, bool is_send,
                                    Steps& steps) {
  const End other = End::peer(peer, Form::kBytes);
  const auto add = [&](Range part, const End& near, const End& far) {
    steps.add(part, is_send ? near : far, is_send ? far : near);
  };
  if (range.is_empty()) {
    if (chunk.number == 0) add({}, End::nowhere(), other);
    return;
  }
  // A frame of shares that lie apart is put together, or taken apart, in scratch.
  int packed = -1;
  for_each_part(chunk, range, [&](Range part, const End& place) {
    if (part.count() == range.count()) return add(range, place, other);
    if (packed < 0) {
      packed = acquire(chunk.number);
      if (!is_send) add(range, {End::Kind::kScratch, Form::kBytes, packed}, other);
    }
    add(part, place, {End::Kind::kScratch, Form::kBytes, packed, part.begin - range.begin});
  });
  if (packed >= 0 && is_send) add(range, {End::Kind::kScratch, Form::kBytes, packed}, other);
  release(packed);
}

void TreeMovementSchedule::copy_own_share(const Chunk& chunk, bool is_input, Steps& steps) {
  const Range share = range_of(trees_.group(trees_.leaf_depth()));
  const Range range = chunk.range.overlap(share);
  if (range.is_empty()) return;
  const End own{is_input ? End::Kind::kInput : End::Kind::kOutput, Form::kBytes, 0,
                range.begin - share.begin};
  for_each_part(chunk, range, [&](Range, const End& place) {
    steps.add(range, is_input ? own : place, is_input ? place : own);
  });
}

}  // namespace narrowcast::collective
