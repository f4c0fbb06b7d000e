#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "schedule/job.h"
#include "schedule/simulator.h"

namespace narrowcast::collective {
namespace {

Costs costs_of(const Simulator& simulator, int collective, int64_t input_count,
               int64_t output_count) {
  Job<float> job(simulator.topology.size(), input_count, output_count);
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> values(input_count + job.inputs.size());
  std::generate(values.begin(), values.end(), [&] { return normal(random); });
  for (size_t rank = 0; rank < job.inputs.size(); ++rank) {
    std::copy_n(values.data() + rank, input_count, job.inputs[rank].data());
  }
  return simulator.run(job.requests(collective, NCAST_FLOAT32, NCAST_FLOAT32));
}

std::vector<int> scattered_hosts(int host_count, int ranks_each) {
  std::vector<int> hosts = even_hosts(host_count, ranks_each);
  for (size_t rank = 0; rank < hosts.size(); ++rank)
    hosts[rank] = static_cast<int>(rank) % host_count;
  return hosts;
}

TEST(Costs, ASumSendsLittleMoreThanARingBetweenHosts) {
  constexpr int kCount = 1 << 16;
  for (const int hosts : {2, 4, 8}) {
    for (const int each : {1, 3, 8}) {
      const Costs costs =
          costs_of(Simulator(scattered_hosts(hosts, each)), NCAST_ALL_REDUCE, kCount, kCount);
      const double least = 2.0 * (hosts - 1) / hosts * kCount * sizeof(float);
      EXPECT_LE(costs.bytes_from_host, 1.25 * least) << hosts << " hosts of " << each;
    }
  }
}

TEST(Costs, MovedDataReachesEachHostOnce) {
  constexpr int kCount = 1 << 13;
  constexpr int kBytes = kCount * sizeof(float);
  const Simulator simulator(scattered_hosts(4, 8));
  EXPECT_EQ(costs_of(simulator, NCAST_BROADCAST, 32 * kCount, 32 * kCount).bytes_to_host,
            32 * kBytes);
  EXPECT_EQ(costs_of(simulator, NCAST_ALL_GATHER, kCount, 32 * kCount).bytes_to_host, 24 * kBytes);
  EXPECT_EQ(costs_of(simulator, NCAST_GATHER, kCount, 32 * kCount).bytes_from_host, 8 * kBytes);
  EXPECT_EQ(costs_of(simulator, NCAST_SCATTER, 32 * kCount, kCount).bytes_to_host, 8 * kBytes);
}

TEST(Costs, ASmallCallTakesLogarithmicStepsAndConnections) {
  const Costs costs = costs_of(Simulator(even_hosts(512, 8)), NCAST_ALL_REDUCE, 16, 16);
  EXPECT_EQ(costs.steps, 1 + 9 + 1);
  EXPECT_EQ(costs.connections, 7 + 9);
}

TEST(Costs, FramesDoNotShrinkAsRanksAreAdded) {
  const Topology few(even_hosts(2, 8), false);
  const Topology many(even_hosts(512, 8), false);
  EXPECT_EQ(many.tree_frame_bytes, few.tree_frame_bytes);
  constexpr int kCount = 1 << 13;
  const Costs costs = costs_of(Simulator(even_hosts(64, 4)), NCAST_ALL_REDUCE, kCount, kCount);
  EXPECT_GE(costs.largest_frame, few.small_bytes);
}

TEST(Simulator, FindsTheDeadlockOfLinksThatHoldTooLittle) {
  Simulator simulator(even_hosts(4, 4));
  simulator.topology.tree_frame_bytes = simulator.topology.small_bytes = 64;
  EXPECT_EQ(costs_of(simulator, NCAST_ALL_REDUCE, 4'096, 4'096).deadlocked, 0);
  simulator.frames_in_flight = 1;
  EXPECT_GT(costs_of(simulator, NCAST_ALL_REDUCE, 4'096, 4'096).deadlocked, 0);
}

}  // namespace
}  // namespace narrowcast::collective
