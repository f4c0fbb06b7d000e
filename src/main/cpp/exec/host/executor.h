#pragma once

#include <vector>

#include "exec/host/channel.h"
#include "exec/host/step_runner.h"
#include "schedule/selector.h"

namespace narrowcast::collective {

/// Runs one rank's schedules, and its sends and receives, over its mesh.
class HostExecutor {
 public:
  HostExecutor(net::Mesh& mesh, const Topology& topology) : mesh_(mesh), topology_(topology) {}

  const Traffic& traffic() const { return traffic_; }
  Traffic& traffic() { return traffic_; }

  /// If a small call's steps are left in `remembered`, the next time needs no schedule.
  void run(HostAlgorithm algorithm, const Call& call, Steps& remembered);

  /// Returns once every rank has made this same call.
  void compare(const Call& call);

  /// Runs a group so that its order cannot deadlock. Its frames carry `call`'s signature with each
  /// transfer's count, if it is part of one.
  void run(const std::vector<Transfer>& transfers, const Call* call = nullptr);

 private:
  net::Mesh& mesh_;
  const Topology& topology_;
  Traffic traffic_;
  Workspace workspace_;
  Steps steps_;
  Steps barrier_;
};

}  // namespace narrowcast::collective
