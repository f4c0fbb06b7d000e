#include "schedule/chunk_trees.h"

#include <algorithm>

namespace narrowcast::collective {

ChunkTrees::ChunkTrees(const Hierarchy& hierarchy, int rank, int64_t most_trees)
    : hierarchy_(hierarchy), levels_(static_cast<int>(hierarchy.rails().size())) {
  std::array<int64_t, kMostLevels> radices{};
  for (int level = levels_; level-- > 0;) {
    radices[level] = std::clamp<int64_t>(most_trees, 1, hierarchy.rails()[level]);
    most_trees /= radices[level];
  }
  periods_[0] = 1;
  for (int level = 0; level < levels_; ++level)
    periods_[level + 1] = periods_[level] * radices[level];

  for (path_[0] = &hierarchy.top(); !group(leaf_depth_).is_leaf(); ++leaf_depth_) {
    own_children_[leaf_depth_] = hierarchy.index_of(group(leaf_depth_), hierarchy.place_of(rank));
    path_[leaf_depth_ + 1] = &hierarchy.child(group(leaf_depth_), own_child(leaf_depth_));
  }
}

ChunkTrees ChunkTrees::rooted_at(const Hierarchy& hierarchy, int rank, int root) {
  ChunkTrees trees(hierarchy, rank, 1);
  trees.root_place_ = hierarchy.place_of(root);
  const ChunkTrees roots(hierarchy, root, 1);
  for (int depth = 0; depth < roots.leaf_depth(); ++depth) {
    const int level = roots.group(depth).level;
    trees.root_digits_[level] = roots.own_child(depth) % hierarchy.rails()[level];
  }
  return trees;
}

int64_t ChunkTrees::time_to(int depth) const {
  int64_t time = 0;
  while (depth-- > 0) time += delay(depth);
  return time;
}

int ChunkTrees::owning_child(const Group& group, int64_t chunk) const {
  if (group.holds(root_place_)) return hierarchy_.index_of(group, root_place_);
  if (root_place_ >= 0) return root_digits_[group.level];
  return static_cast<int>(chunk % periods_[group.level + 1] / periods_[group.level]);
}

int ChunkTrees::owner(const Group& group, int64_t chunk) const {
  const Group* owned = &group;
  while (!owned->is_leaf()) owned = &hierarchy_.child(*owned, owning_child(*owned, chunk));
  return hierarchy_.rank_at(owned->begin);
}

int ChunkTrees::first_owned_depth(int64_t chunk) const {
  int depth = leaf_depth_;
  while (depth > 0 && owning_child(group(depth - 1), chunk) == own_child(depth - 1)) --depth;
  return depth;
}

}  // namespace narrowcast::collective
