#pragma once

#include <cstdint>
#include <string>

#include "backend/cast_plan.h"
#include "backend/reduce_plan.h"
#include "backend/scaled_plan.h"

namespace narrowcast {

class TensorBackend;

/// How one call runs. Only `first_index` can change its bits.
struct Execution {
  ncast_stream stream = nullptr;
  /// The position of element 0 in the whole call, for stochastic rounding.
  int64_t first_index = 0;
  /// Whether large inputs may be shared among the CPU's worker threads.
  bool may_use_threads = true;
  /// The elements of the whole output, if the call fills only a piece. The CPU writes a large one
  /// past its caches.
  int64_t whole_count = 0;
};

/// The kernels and the memory of one device. Arguments are trusted: plans and `abi/` check them.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The device's name and code path.
  virtual std::string describe() const = 0;

  /// Returns zeroed memory, aligned to at least 64 bytes.
  virtual void* allocate(int64_t bytes, ncast_stream stream) = 0;
  virtual void release(void* data, int64_t bytes) = 0;

  virtual void cast(const CastPlan& plan, const void* input, void* output, int64_t count,
                    const Execution& execution) = 0;

  /// Folds `plan.input_count` inputs. The output may be the same bytes as any of them.
  virtual void reduce(const ReducePlan& plan, const void* const* inputs, void* output,
                      int64_t count, const Execution& execution) = 0;

  /// Dequantizes, folds and quantizes matrices of `shape`. The output overlaps no input.
  virtual void reduce_scaled(const ScaledPlan& plan, const ScaledData* inputs, ScaledData output,
                             Shape shape, const Execution& execution) = 0;

  /// The operations along one tensor.
  virtual TensorBackend& tensors() = 0;
};

/// Returns the backend of NCAST_CPU or of a CUDA device, or throws why there is none.
Backend& backend_for(int device);

}  // namespace narrowcast
