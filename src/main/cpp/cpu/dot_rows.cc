#include <cmath>
#include <optional>

#include "cpu/convert.h"
#include "cpu/scratch.h"
#include "cpu/tensor_kernels.h"
#include "cpu/tensors.h"
#include "cpu/threads.h"

namespace narrowcast::cpu {
namespace {

constexpr const Format& kFloat32 = kFormats[NCAST_FLOAT32];
constexpr int64_t kRowsAtOnce = 256;

bool kernel_reads_codes(const DotRowsJob& job) {
  const int64_t block = job.block.columns;
  return (has_vector_path(job.scheme.code) || job.scheme.code.id == NCAST_INT8) &&
         (!job.has_block_scales() || (block >= kShortestDotBlock && (block & (block - 1)) == 0));
}

/// Writes the leading columns that `Kernels::dequantize_short_blocks` takes, and returns how many.
int64_t widen_short_blocks(const DotRowsJob& job, int64_t row, int64_t first, int64_t count,
                           float* values) {
  const Format& code = job.scheme.code;
  const int64_t block = job.block.columns;
  if (!job.has_block_scales() || !kernels().take_short_blocks(job.scheme, block)) return 0;
  const int64_t whole = count - count % kShortBlockStep;
  void* codes = const_cast<char*>(job.codes_of(row)) + code.bytes_for(first);
  void* scales = static_cast<char*>(job.matrix.scales) + job.first_scale(row) + first / block;
  kernels().dequantize_short_blocks(
      {job.scheme, Encoding::nearest(code), codes, scales, job.outer_scale(), whole, false},
      values);
  return whole;
}

/// Writes columns of a row as float32, times any block scales.
void widen(const DotRowsJob& job, int64_t row, int64_t first, int64_t count, float* values) {
  const Format& code = job.scheme.code;
  int64_t at = widen_short_blocks(job, row, first, count, values);
  convert(kernels(), code, element_at(code, job.codes_of(row), first + at),
          Encoding::nearest(kFloat32), values + at, count - at);
  if (!job.has_block_scales()) return;
  for (int64_t block = (first + at) / job.block.columns; at < count; ++block) {
    const float scale = job.scale(job.first_scale(row) + block);
    const int64_t end = lesser(count, (block + 1) * job.block.columns - first);
    if (Scaler::is_huge(scale)) {
      for (; at < end; ++at) values[at] = Scaler::finite_product(values[at], scale);
    }
    for (; at < end; ++at) values[at] *= scale;
  }
}

/// The same sum as the kernel's, for any codes and blocks: each piece passes through the stack.
double dot_widened(const DotRowsJob& job, int64_t row) {
  alignas(64) float values[kDotPiece];
  double sum = 0;
  for (int64_t first = 0; first < job.shape.columns; first += kDotPiece) {
    const int64_t count = lesser(kDotPiece, job.shape.columns - first);
    widen(job, row, first, count, values);
    const DotRowsJob piece{Scheme::plain(kFloat32),
                           {1, count},
                           {values, nullptr},
                           kFloat32,
                           element_at(kFloat32, job.query, first),
                           job.encoding,
                           nullptr};
    double of_piece = 0;
    tensor_kernels().dot_rows(piece, 0, 1, &of_piece);
    sum += of_piece;
  }
  return sum;
}

/// The compiler makes `first_scale` divide even by 1, which short rows would feel.
void apply_row_scales(const DotRowsJob& job, int64_t first_row, int64_t count, double* sums) {
  if (job.block.rows == 1) {
    for (int64_t i = 0; i < count; ++i) sums[i] *= job.scale(first_row + i);
  } else {
    for (int64_t i = 0; i < count; ++i) sums[i] *= job.scale(job.first_scale(first_row + i));
  }
}

void score_rows(const DotRowsJob& job, int64_t first_row, int64_t count) {
  double sums[kRowsAtOnce];
  const bool is_direct = kernel_reads_codes(job);
  if (is_direct) tensor_kernels().dot_rows(job, first_row, count, sums);
  if (!is_direct || job.has_block_scales()) {
    for (int64_t i = 0; i < count; ++i) {
      // The kernel lets a code times a huge scale overflow, where `finite_product` may not.
      if (!is_direct || !std::isfinite(sums[i])) sums[i] = dot_widened(job, first_row + i);
    }
  }
  if (job.has_row_scales()) apply_row_scales(job, first_row, count, sums);
  convert(kernels(), kFormats[NCAST_FLOAT64], sums, job.encoding,
          element_at(job.encoding.format, job.scores, first_row), count);
}

}  // namespace

void CpuTensors::dot_rows(const DotRowsJob& given, const Execution& execution) {
  DotRowsJob job = given;
  std::optional<Scratch<float>> widened;
  if (job.query_format.id != NCAST_FLOAT32 && job.shape.columns != 0) {
    job.query = widened.emplace(job.shape.columns).data();
    job.query_format = kFloat32;
    cast(plan_cast(given.query_format, kFloat32, {}, NCAST_CPU), given.query, widened->data(),
         job.shape.columns, execution);
  }
  const int64_t unit_bytes = job.row_bytes() + job.encoding.format.bytes_for(1);
  for_each_range(job.shape.rows, unit_bytes, 1, execution, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row += kRowsAtOnce) {
      score_rows(job, row, lesser(kRowsAtOnce, end - row));
    }
  });
}

}  // namespace narrowcast::cpu
