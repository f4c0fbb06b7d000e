#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "cpu/target/group.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {

/// Calls `whole(first, last, stream)` for the whole groups of [`begin`, `end`), and
/// `part(at, size)` for each group's worth or less around them.
template <int64_t kOutputBytes, class Part, class Whole>
HWY_INLINE void cut_into_groups(const SumJob& job, int64_t begin, int64_t end, const Part& part,
                                const Whole& whole) {
  // Streaming stores must be aligned, so the elements before the first boundary go apart.
  const uintptr_t address = reinterpret_cast<uintptr_t>(job.output) + begin * kOutputBytes;
  const auto misalignment = static_cast<int64_t>(-address % 64);
  const bool aligns =
      (job.bypass_cache || end - begin >= 16 * kBlock) && address % kOutputBytes == 0;
  const int64_t first = aligns ? lesser(begin + misalignment / kOutputBytes, end) : begin;
  const int64_t last = end - (end - first) % kGroup;
  const bool stream = job.bypass_cache && aligns;
  for (int64_t at = begin; at < first; at += kGroup) part(at, lesser(kGroup, first - at));
  if (first < last) whole(first, last, stream);
  if (last < end) part(last, end - last);
  if (stream) finish_streaming();
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
