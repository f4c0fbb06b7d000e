#include "collective/device_engine.h"

#include <array>

namespace narrowcast::collective {

const char* name_of(DeviceAlgorithm algorithm) {
  constexpr std::array kNames = {"allpair_packet", "packet",        "fullmesh",
                                 "rsag",           "rsag_pipeline", "rsag_zero_copy",
                                 "nccl",           "allpairs",      "zero_copy"};
  return kNames[static_cast<size_t>(algorithm)];
}

void add_device_algorithms(AlgorithmTable& table, const std::unique_ptr<DeviceEngine>& engine) {
  using A = DeviceAlgorithm;
  using C = Collective;
  const auto add = [&](A algorithm, C collective) {
    Algorithm entry{name_of(algorithm), collective, true,
                    [&engine, algorithm](Call& call) { engine->run(algorithm, call); },
                    [&engine, algorithm](const Request& request, const transport::Layout&) {
                      engine->check(algorithm, request);
                    }};
    entry.implies_auto = algorithm == A::kNccl;
    table.add(std::move(entry));
  };
  add(A::kAllPairPacket, C::kAllReduce);
  for (const C collective : {C::kAllReduce, C::kReduce, C::kReduceScatter}) {
    for (const A algorithm :
         {A::kPacket, A::kFullMesh, A::kScatterThenGather, A::kPipeline, A::kZeroCopy, A::kNccl}) {
      add(algorithm, collective);
    }
  }
  for (const C collective : {C::kAllGather, C::kBroadcast, C::kGather, C::kScatter, C::kAllToAll}) {
    add(A::kAllPairs, collective);
  }
  add(A::kZeroCopyGather, C::kAllGather);
}

}  // namespace narrowcast::collective
