// Stands in for this folder in the library that has no CUDA.

#include "backend/backend.h"
#include "exec/device_engine.h"

namespace narrowcast::collective {

std::unique_ptr<DeviceEngine> open_device_engine(Ranks&, const DeviceSettings& settings) {
  // This throws the reason why there is no such device.
  backend_for(settings.device);
  return nullptr;
}

}  // namespace narrowcast::collective
