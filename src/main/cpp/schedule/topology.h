#pragma once

#include <cstdint>
#include <vector>

#include "schedule/hierarchy.h"

namespace narrowcast::collective {

/// Up to this many ranks of a host, or hosts, form one group.
inline constexpr int kLargestGroup = 16;

/// Which ranks are on which host, and the ways to group them. It is the same on every rank.
struct Topology {
  /// `hosts` gives each rank's, numbered in the order of their lowest ranks.
  Topology(const std::vector<int>& hosts, bool has_tcp_within_hosts);

  int size() const { return flat.size(); }
  bool has_tcp() const { return host_count > 1 || has_tcp_within_hosts; }

  /// The size of the slots in the memory that two ranks of one host share.
  int64_t slot_bytes(int a, int b) const;

  int host_count;
  int largest_host;
  /// For each rank, how many its host has.
  std::vector<int> host_sizes;
  bool has_tcp_within_hosts;

  /// All ranks as one group, in rank order.
  Hierarchy flat;
  /// Hosts, and groups within and above them where there are too many for one.
  Hierarchy tree;
  /// A power of two of groups under the top, each of one or two hosts. Where there is no shared
  /// memory to gain from, or one host, they are of one or two ranks.
  Hierarchy pairs;

  /// The size of a large call's frames, where a rank talks to all others and where to a few.
  int64_t direct_frame_bytes;
  int64_t tree_frame_bytes;
  /// Below this a call is bound by its steps and not by its bytes, and so is a share of one.
  int64_t small_bytes = int64_t{16} << 10;
};

}  // namespace narrowcast::collective
