// Prints what a default allReduce of float32 costs: simulate HOSTS RANKS-EACH KIBIBYTES

#include <algorithm>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>

#include "schedule/job.h"
#include "schedule/simulator.h"

int main(int argc, char** argv) try {
  using namespace narrowcast::collective;
  if (argc != 4) throw std::invalid_argument("the arguments are HOSTS RANKS-EACH KIBIBYTES");
  const int hosts = std::stoi(argv[1]);
  const Simulator simulator(even_hosts(hosts, std::stoi(argv[2])));
  const int64_t count = std::stoll(argv[3]) * 256;
  Job<float> job(simulator.topology.size(), count, 0);
  job.outputs.clear();
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (std::vector<float>& input : job.inputs) {
    std::generate(input.begin(), input.end(), [&] { return normal(random); });
  }
  const Costs costs = simulator.run(job.requests(NCAST_ALL_REDUCE, NCAST_FLOAT32, NCAST_FLOAT32));
  const double buffers =
      static_cast<double>(costs.bytes_from_host) / (4.0 * static_cast<double>(count));
  std::printf("steps %ld, connections %ld, buffers that a host sends %.2f, largest frame %ld\n",
              costs.steps, costs.connections, buffers, costs.largest_frame);
  return costs.deadlocked == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "simulate: %s\n", error.what());
  return 2;
}
