#pragma once

#include <cstdint>
#include <vector>

namespace narrowcast::collective {

/// The ranks in groups within groups, in which each group's members lie side by side.
class Hierarchy {
 public:
  /// How a group stands to the hosts.
  enum class Reach : uint8_t { kPartOfHost, kHost, kHosts };

  /// A leaf is one rank. Any other group has two children or more, unless it is a world of one.
  struct Group {
    /// Its ranks' places.
    int begin;
    int end;
    Reach reach;
    /// From 0 at the bottom. A child may be more than one level down, as on a small host.
    int level = -1;
    int first_child = 0;
    int child_count = 0;

    bool is_leaf() const { return child_count == 0; }
    bool holds(int place) const { return begin <= place && place < end; }
  };

  /// `hosts` lists each one's ranks. The fan-ins are the most children at each level, top first:
  /// above the hosts, and within one.
  Hierarchy(const std::vector<std::vector<int>>& hosts, const std::vector<int>& fan_ins_above,
            const std::vector<int>& fan_ins_within);

  int size() const { return static_cast<int>(ranks_.size()); }
  int rank_at(int place) const { return ranks_[place]; }
  int place_of(int rank) const { return places_[rank]; }
  bool is_in_rank_order() const { return is_in_rank_order_; }

  const Group& top() const { return groups_.front(); }
  const Group& child(const Group& group, int index) const {
    return groups_[group.first_child + index];
  }

  /// Which of a group's children holds a place.
  int index_of(const Group& group, int place) const;

  /// For each level, the fewest children that a group has there, counting one for a group that
  /// skips it. So many children of every group can share its work in the same way.
  const std::vector<int>& rails() const { return rails_; }

 private:
  struct Builder;

  std::vector<Group> groups_;
  std::vector<int> ranks_;
  std::vector<int> places_;
  std::vector<int> rails_;
  int levels_within_;
  bool is_in_rank_order_;
};

}  // namespace narrowcast::collective
