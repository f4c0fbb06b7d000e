#include "collective/device_engine.h"

#include "base/error.h"

namespace narrowcast::collective {

std::unique_ptr<DeviceEngine> open_device_engine(Communicator&, int device) {
  fail(NCAST_UNSUPPORTED, "this build has no collectives for cuda:", device,
       "; copy the data to the CPU");
}

}  // namespace narrowcast::collective
