#include "cpu/convert.h"
#include "cpu/tensor_kernels.h"
#include "cpu/tensors.h"
#include "cpu/threads.h"

namespace narrowcast::cpu {
namespace {

template <class T>
void combine_range(const Kernels& table, const ElementwiseJob& job, int64_t begin, int64_t end) {
  const Format& wide = kFormats[sizeof(T) == 4 ? NCAST_FLOAT32 : NCAST_FLOAT64];
  alignas(64) T left[kBlock];
  alignas(64) T right[kBlock];
  const auto scale = static_cast<T>(job.scale);
  for (int64_t at = begin; at < end; at += kBlock) {
    const int64_t count = lesser(kBlock, end - at);
    const auto fetch = [&](const Format& format, const void* input, T* values) {
      convert(table, format, element_at(format, input, at), Encoding::nearest(wide), values, count);
    };
    fetch(job.left_format, job.left, left);
    if (scale != 1) {
      for (int64_t i = 0; i < count; ++i) left[i] *= scale;
    }
    if (job.right != nullptr) {
      fetch(job.right_format, job.right, right);
      table.combine(wide, job.op, left, right, left, count);
    }
    convert(table, wide, left, job.encoding, element_at(job.encoding.format, job.output, at), count,
            job.first_index + at);
  }
}

}  // namespace

void CpuTensors::elementwise(const ElementwiseJob& job, const Execution& execution) {
  const Kernels& table = kernels();
  const int32_t type = job.encoding.format.id;
  const bool needs_no_buffer = table.tensors->combine_floats != nullptr &&
                               job.arithmetic == Arithmetic::kFloat32 &&
                               has_vector_path(job.encoding) && job.left_format.id == type &&
                               (job.right == nullptr || job.right_format.id == type);
  const int unit_bits = job.left_format.bits + job.right_format.bits + job.encoding.format.bits;
  for_each_range(job.count, unit_bits / 8, kBlock, execution, [&](int64_t begin, int64_t end) {
    if (needs_no_buffer) begin = table.tensors->combine_floats(job, begin, end);
    if (job.arithmetic == Arithmetic::kFloat32) return combine_range<float>(table, job, begin, end);
    if (job.arithmetic == Arithmetic::kFloat64)
      return combine_range<double>(table, job, begin, end);
    for (int64_t i = begin; i < end; ++i) combine_integers(job, i);
  });
}

}  // namespace narrowcast::cpu
