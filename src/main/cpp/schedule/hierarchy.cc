#include "schedule/hierarchy.h"

#include <algorithm>

#include "format/scheme.h"

namespace narrowcast::collective {

struct Hierarchy::Builder {
  Hierarchy& built;
  /// Lowest level first.
  std::vector<int> fan_ins;
  /// Each host's first place, and then the number of ranks.
  std::vector<int> host_starts;

  /// Divides a group at `level`. Its members are the hosts from `first` to `last` at a level above
  /// the hosts, and otherwise those places.
  void divide(size_t index, int level, int first, int last) {
    const int within = built.levels_within_;
    if (level < 0) return;
    int capacity = 1;
    for (int below = level < within ? 0 : within; below < level; ++below)
      capacity *= fan_ins[below];
    const int members = last - first;
    const bool is_top = level + 1 == static_cast<int>(fan_ins.size());
    const int count =
        is_top && level >= within ? fan_ins[level] : static_cast<int>(divide_up(members, capacity));
    built.rails_[level] = std::min(built.rails_[level], count);
    if (count == 1 && built.size() > 1) return descend(index, level, first, last);

    const size_t first_child = built.groups_.size();
    Group& group = built.groups_[index];
    group.level = level;
    group.first_child = static_cast<int>(first_child);
    group.child_count = count;
    const auto bound = [&](int child) { return first + members * child / count; };
    for (int child = 0; child < count; ++child) {
      const int begin = bound(child);
      const int end = bound(child + 1);
      built.groups_.push_back(level < within ? Group{begin, end, Reach::kPartOfHost}
                                             : group_of_hosts(begin, end));
    }
    for (int child = 0; child < count; ++child) {
      descend(first_child + child, level, bound(child), bound(child + 1));
    }
  }

  void descend(size_t index, int level, int first, int last) {
    if (level != built.levels_within_) return divide(index, level - 1, first, last);
    divide(index, level - 1, host_starts[first], host_starts[last]);
  }

  Group group_of_hosts(int first, int last) const {
    return {host_starts[first], host_starts[last],
            last - first == 1 ? Reach::kHost : Reach::kHosts};
  }
};

Hierarchy::Hierarchy(const std::vector<std::vector<int>>& hosts,
                     const std::vector<int>& fan_ins_above, const std::vector<int>& fan_ins_within)
    : levels_within_(static_cast<int>(fan_ins_within.size())) {
  Builder builder{*this, {fan_ins_within.rbegin(), fan_ins_within.rend()}, {0}};
  builder.fan_ins.insert(builder.fan_ins.end(), fan_ins_above.rbegin(), fan_ins_above.rend());
  for (const std::vector<int>& host : hosts) {
    ranks_.insert(ranks_.end(), host.begin(), host.end());
    builder.host_starts.push_back(size());
  }
  places_.resize(size());
  for (int place = 0; place < size(); ++place) places_[ranks_[place]] = place;
  is_in_rank_order_ = std::is_sorted(ranks_.begin(), ranks_.end());
  rails_ = builder.fan_ins;
  const int host_count = static_cast<int>(hosts.size());
  groups_.push_back(builder.group_of_hosts(0, host_count));
  builder.descend(0, static_cast<int>(rails_.size()), 0, host_count);
}

int Hierarchy::index_of(const Group& group, int place) const {
  const auto children = groups_.begin() + group.first_child;
  return static_cast<int>(std::partition_point(children, children + group.child_count,
                                               [&](const Group& one) { return one.end <= place; }) -
                          children);
}

}  // namespace narrowcast::collective
