#include "backend/backend.h"

#include "cpu/backend.h"
#include "cuda/runtime.h"

namespace narrowcast {

Backend& backend_for(int device) {
  return device == NCAST_CPU ? cpu::backend() : cuda::backend(device);
}

}  // namespace narrowcast
