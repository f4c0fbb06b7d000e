#pragma once

#include <array>
#include <cstdint>

#include "schedule/hierarchy.h"

namespace narrowcast::collective {

/// Gives each chunk a tree of ranks, as one rank sees it: every group of a hierarchy has an owner
/// for the chunk, who is also the owner of one of its children.
///
/// A chunk's number is read as one digit for each level, which names that child. So chunks in a row
/// spread over all ranks and hosts, and a rank only ever meets those that differ from it in one
/// digit.
class ChunkTrees {
 public:
  using Group = Hierarchy::Group;

  /// More than 4,096 ranks have.
  static constexpr int kMostLevels = 12;

  /// Has at most `most_trees` different trees, spread over hosts before ranks.
  ChunkTrees(const Hierarchy& hierarchy, int rank, int64_t most_trees);

  /// Has one tree, in which `root` owns the top.
  static ChunkTrees rooted_at(const Hierarchy& hierarchy, int rank, int root);

  const Hierarchy& hierarchy() const { return hierarchy_; }

  /// Chunks that are this far apart have one tree.
  int64_t period() const { return periods_[levels_]; }

  /// So many chunks in a row have their top's owner in one of its children, and each a different
  /// owner there.
  int64_t period_below_top() const { return periods_[std::max(levels_ - 1, 0)]; }

  /// This rank's groups go from the top, at depth 0, to its own leaf at this depth.
  int leaf_depth() const { return leaf_depth_; }
  const Group& group(int depth) const { return *path_[depth]; }

  /// Which of the children of `group(depth)` holds this rank.
  int own_child(int depth) const { return own_children_[depth]; }

  /// How many chunks pass while a frame goes between `group(depth)` and a child. In that time no
  /// other chunk takes the same way.
  int64_t delay(int depth) const { return periods_[group(depth).level + 1]; }

  /// How long a chunk takes from the top to `group(depth)`.
  int64_t time_to(int depth) const;

  int owner(const Group& group, int64_t chunk) const;

  /// The least depth whose group this rank owns for the chunk.
  int first_owned_depth(int64_t chunk) const;

  /// Calls `visit(child)` for the children of `group(depth)` that do not hold this rank, starting
  /// after the one that does, so that none is everybody's first.
  template <class Visit>
  void for_other_children(int depth, const Visit& visit) const {
    const Group& parent = group(depth);
    for (int i = own_child(depth) + 1; i < parent.child_count; ++i)
      visit(hierarchy_.child(parent, i));
    for (int i = 0; i < own_child(depth); ++i) visit(hierarchy_.child(parent, i));
  }

 private:
  int owning_child(const Group& group, int64_t chunk) const;

  const Hierarchy& hierarchy_;
  int levels_;
  /// For each level, the product of the radices below it.
  std::array<int64_t, kMostLevels + 1> periods_{};
  std::array<const Group*, kMostLevels + 1> path_{};
  std::array<int, kMostLevels> own_children_{};
  int leaf_depth_ = 0;
  /// For `rooted_at`: the root's place, and the digits that the groups without it follow.
  int root_place_ = -1;
  std::array<int, kMostLevels> root_digits_{};
};

}  // namespace narrowcast::collective
