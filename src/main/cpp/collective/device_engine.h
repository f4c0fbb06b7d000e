#pragma once

#include <memory>
#include <vector>

#include "collective/request.h"

namespace narrowcast::collective {

class Communicator;

/// Serves a communicator's requests whose buffers are on a GPU. When it is opened it adds its
/// algorithms to the communicator's table.
class DeviceEngine {
 public:
  virtual ~DeviceEngine() = default;

  /// Names the algorithm for a request on which none is forced. All ranks must choose alike.
  virtual const char* choose(const Request& request) = 0;

  virtual void run_transfers(const std::vector<Transfer>& transfers, ncast_stream stream) = 0;
};

/// Opens the engine, at a communicator's first request on a GPU. Throws NCAST_UNSUPPORTED where
/// there is none.
std::unique_ptr<DeviceEngine> open_device_engine(Communicator& communicator, int device);

}  // namespace narrowcast::collective
