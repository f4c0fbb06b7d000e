#pragma once

#include <memory>
#include <vector>

#include "collective/algorithms.h"

namespace narrowcast::collective {

/// The ways to run a collective on a GPU. docs/gpu-and-nccl.md describes them.
enum class DeviceAlgorithm : uint8_t {
  kAllPairPacket,
  kPacket,
  kFullMesh,
  kScatterThenGather,
  kPipeline,
  kZeroCopy,
  kNccl,
  kAllPairs,
  kZeroCopyGather,
};

const char* name_of(DeviceAlgorithm algorithm);

/// Serves a communicator's requests whose buffers are on one GPU.
class DeviceEngine {
 public:
  virtual ~DeviceEngine() = default;

  virtual int device() const = 0;

  /// The algorithm for a request on which none is forced. All ranks choose alike.
  virtual DeviceAlgorithm choose(const Request& request) const = 0;

  /// Throws NCAST_UNSUPPORTED for a request that the algorithm cannot serve.
  virtual void check(DeviceAlgorithm algorithm, const Request& request) const = 0;

  // These queue the work on the stream.
  virtual void run(DeviceAlgorithm algorithm, Call& call) = 0;
  virtual void run_transfers(const std::vector<Transfer>& transfers, ncast_stream stream) = 0;

  /// Has the ranks compare their calls, as `run` would, and move no data.
  virtual void compare(Call& call) = 0;

  /// Returns once the queued work has ended. A failure of the communicator ends it.
  virtual void wait_for_queued_work() = 0;

  /// Fails the communicator if queued work has given up. Any thread may call it.
  virtual void look_for_faults() = 0;
};

/// Lists the GPU's algorithms, which run on `engine` once that is open.
void add_device_algorithms(AlgorithmTable& table, const std::unique_ptr<DeviceEngine>& engine);

/// What one rank brings to the opening of an engine.
struct DeviceSettings {
  int device;
  /// The communicators that are open in this process, each of which may want room on the GPU.
  int neighbours;
  /// Whether data must go through NCCL even where the ranks can reach each other's memory.
  bool wants_nccl;
  /// An `ncclComm_t` of the same ranks for the engine to own, or null.
  void* nccl_comm;
  ncast_caller caller;
};

/// Every rank calls it. It is defined with the CUDA backend, and throws NCAST_UNSUPPORTED without.
std::unique_ptr<DeviceEngine> open_device_engine(Communicator& communicator,
                                                 const DeviceSettings& settings);

}  // namespace narrowcast::collective
