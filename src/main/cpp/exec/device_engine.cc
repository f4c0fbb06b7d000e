#include "exec/device_engine.h"

#include <array>

namespace narrowcast::collective {

const char* name_of(DeviceAlgorithm algorithm) {
  constexpr std::array kNames = {"allpair_packet", "packet",         "fullmesh", "rsag",
                                 "rsag_pipeline",  "rsag_zero_copy", "tree",     "nccl",
                                 "allpairs",       "zero_copy"};
  return kNames[static_cast<size_t>(algorithm)];
}

bool has_algorithm(Collective collective, DeviceAlgorithm algorithm) {
  switch (algorithm) {
    case DeviceAlgorithm::kAllPairPacket:
      return collective == Collective::kAllReduce;
    case DeviceAlgorithm::kAllPairs:
      return collective != Collective::kBarrier && !is_reduction(collective);
    case DeviceAlgorithm::kZeroCopyGather:
      return collective == Collective::kAllGather;
    default:
      return is_reduction(collective);
  }
}

}  // namespace narrowcast::collective
