#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "narrowcast/collective.h"
#include "schedule/selector.h"

namespace narrowcast::collective {

/// What a collective cost. Each figure is the largest of any rank, or host.
struct Costs {
  /// Frames in the longest chain, in which each left after the one before had come.
  int64_t steps = 0;
  /// Peers that a rank sent to or heard from.
  int64_t connections = 0;
  /// Payload that a host sent to other hosts, and that it got from them.
  int64_t bytes_from_host = 0;
  int64_t bytes_to_host = 0;
  int64_t largest_frame = 0;
  /// Ranks that were left waiting.
  int deadlocked = 0;
};

/// Runs all ranks of one collective in this thread, with the product's schedules, codec and step
/// runner, over links in memory.
struct Simulator {
  explicit Simulator(const std::vector<int>& hosts, bool has_tcp_within_hosts = false)
      : hosts(hosts), topology(hosts, has_tcp_within_hosts) {}

  /// `requests` has each rank's. Throws if a frame has another size than its receiver expects, or
  /// is never read.
  Costs run(const std::vector<ncast_request>& requests,
            std::optional<HostAlgorithm> algorithm = std::nullopt) const;

  std::vector<int> hosts;
  /// With smaller frames, little data fills a pipeline.
  Topology topology;
  size_t frames_in_flight = kFramesInFlight;

  /// As the real links have it.
  static const size_t kFramesInFlight;
};

}  // namespace narrowcast::collective
