#pragma once

#include <cstdint>
#include <vector>

#include "backend/tensor_backend.h"

namespace narrowcast::cpu {

/// Each operation is defined in a file of its name; `argsort` is in sort.cc.
class CpuTensors final : public TensorBackend {
 public:
  void fold(const FoldJob& job, const Execution& execution) override;
  void dot_rows(const DotRowsJob& job, const Execution& execution) override;
  void scan(const ScanJob& job, const Execution& execution) override;
  void sort(const SortJob& job, const Execution& execution) override;
  void argsort(const ArgsortJob& job, const Execution& execution) override;
  void histogram(const HistogramJob& job, const Execution& execution) override;
  void elementwise(const ElementwiseJob& job, const Execution& execution) override;
};

/// Returns how often each code of 8 or 16 bits occurs.
std::vector<int64_t> count_codes(int bits, const void* codes, int64_t count,
                                 const Execution& execution);

}  // namespace narrowcast::cpu
