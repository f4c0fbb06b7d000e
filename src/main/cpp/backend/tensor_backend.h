#pragma once

#include <cstdint>

#include "backend/backend.h"
#include "backend/bins.h"
#include "backend/dot_rows_job.h"
#include "backend/elementwise_plan.h"
#include "backend/fold_plan.h"
#include "format/key_order.h"

namespace narrowcast {

struct SortJob {
  KeyOrder order;
  void* keys;
  int64_t count;
  void* values;  ///< Null for keys alone.
  int value_bytes;
};

struct ArgsortJob {
  KeyOrder order;
  const void* keys;
  int64_t count;
  void* sorted;  ///< May be null.
  void* indices;
  int64_t wanted;  ///< How many of the first keys to write.
};

struct HistogramJob {
  Bins bins;  ///< Its thresholds are in host memory.
  const void* samples;
  int64_t count;
  void* counts;
};

/// Whether so many elements of this width repay a table with a count for every code.
constexpr bool repays_counting_codes(int bits, int64_t count) {
  return bits <= 16 && count >= (int64_t{1} << bits) / 4;
}

/// Whether an exact fold is best done by counting the codes of its whole input.
inline bool sums_by_code(const FoldJob& job) {
  return job.segments.offsets == nullptr && job.segments.count == 1 && job.plan.parts == 1 &&
         repays_counting_codes(job.plan.input.bits, job.segments.longest / 16);
}

/// One device's operations along a tensor. Arguments are trusted, and no output is empty.
class TensorBackend {
 public:
  virtual ~TensorBackend() = default;

  virtual void fold(const FoldJob& job, const Execution& execution) = 0;
  virtual void dot_rows(const DotRowsJob& job, const Execution& execution) = 0;
  virtual void scan(const ScanJob& job, const Execution& execution) = 0;
  virtual void sort(const SortJob& job, const Execution& execution) = 0;
  virtual void argsort(const ArgsortJob& job, const Execution& execution) = 0;
  virtual void histogram(const HistogramJob& job, const Execution& execution) = 0;
  virtual void elementwise(const ElementwiseJob& job, const Execution& execution) = 0;
};

}  // namespace narrowcast
