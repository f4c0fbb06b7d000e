#pragma once

#include <vector>

#include "schedule/chunk_trees.h"
#include "schedule/routes.h"
#include "schedule/schedule.h"

namespace narrowcast::collective {

/// An allGather, a broadcast, a gather or a scatter over a hierarchy.
///
/// The ranks' shares count as one row of bytes in the hierarchy's order, in which each group has a
/// range; in a broadcast only the root has a share. The row is cut into chunks. What goes up from a
/// group is its part of a chunk, and what comes down is the rest, or in a scatter its part. So a
/// byte reaches each host once. The first chunk passes every link both ways, even if empty.
class TreeMovementSchedule final : public Schedule {
 public:
  TreeMovementSchedule(const Request& request, int rank, const Hierarchy& hierarchy,
                       int64_t frame_bytes, int64_t shortest_share);

  void append(int64_t chunk, int stage, Steps& steps) override;

 private:
  using Group = Hierarchy::Group;

  struct Chunk {
    int64_t number;
    Range range;
  };

  Range range_of(const Group& group) const { return {starts_[group.begin], starts_[group.end]}; }
  Range going_up(const Group& group, const Chunk& chunk) const;
  Range coming_down(const Group& group, const Chunk& chunk) const;

  /// Calls `visit(part, place)` for the parts of a range that lie in one piece in this rank's
  /// memory.
  template <class Visit>
  void for_each_part(const Chunk& chunk, Range range, const Visit& visit);

  void exchange(const Chunk& chunk, Range range, int peer, bool is_send, Steps& steps);
  void copy_own_share(const Chunk& chunk, bool is_input, Steps& steps);

  const Request& request_;
  Routes routes_;
  bool is_rooted_;
  /// Whether one of this rank's buffers has room for all shares. If not, chunks pass through
  /// scratch.
  bool holds_all_;
  /// Where each place's share starts in the row, and then the row's length.
  std::vector<int64_t> starts_;
  ChunkTrees trees_;
  int64_t frame_bytes_;
};

}  // namespace narrowcast::collective
