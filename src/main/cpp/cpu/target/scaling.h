#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "cpu/target/lanes.h"
#include "format/scale.h"

/// `Kernels::quantize` and `Kernels::dequantize`.
namespace narrowcast::cpu::NARROWCAST_TARGET {

inline bool can_stream(const BlockJob& job) {
  return job.bypass_cache && reinterpret_cast<uintptr_t>(job.output) % 64 == 0;
}

template <class Out>
void quantize_as(const BlockJob job, const Scaler scaler, float* scales) {
  const Out out(job.encoding);
  const Float32Lanes in(job.encoding);
  const bool stream = can_stream(job);
  const auto* values = static_cast<const char*>(job.input);
  const auto scale_at = [&](int64_t begin) {
    Amax amax;
    for (int64_t at = begin; at < begin + job.block; at += kGroup) {
      amax.add(in.upcast(values + 4 * at));
    }
    return scaler.scale_for(amax.key());
  };
  // Each scale is found a block early, so that nothing waits for its division.
  float next = scale_at(0);
  for (int64_t begin = 0; begin < job.count; begin += job.block) {
    const float scale = *scales++ = next;
    if (begin + job.block < job.count) next = scale_at(begin + job.block);
    for (int64_t at = begin; at < begin + job.block; at += kGroup) {
      for (int line = 0; line < 4 * kGroup; line += 64) {
        prefetch_ahead(values + 4 * (at + job.block) + line);
      }
      Group group = in.upcast(values + 4 * at);
      divide(group, scale);
      out.downcast(group, static_cast<char*>(job.output) + at, 0, stream);
    }
  }
}

inline void quantize(const BlockJob& job, const Scaler& scaler, float* scales) {
  if (job.encoding.format.id == NCAST_INT8) return quantize_as<Int8Lanes>(job, scaler, scales);
  quantize_as<Float8Lanes>(job, scaler, scales);
}

template <class In>
void dequantize_as(const BlockJob job, int64_t head, const float* scales) {
  const In in(job.encoding);
  const Float32Lanes out(job.encoding);
  const bool stream = can_stream(job);
  for (int64_t at = 0, end = head; at < job.count; end = lesser(end + job.block, job.count)) {
    for (const float scale = *scales++; at < end; at += kGroup) {
      const char* codes = static_cast<const char*>(job.input) + at;
      prefetch_ahead(codes);
      Group group = in.upcast(codes);
      multiply(group, scale);
      out.downcast(group, static_cast<char*>(job.output) + 4 * at, 0, stream);
    }
  }
}

inline void dequantize(const BlockJob& job, int64_t head, const float* scales) {
  if (job.encoding.format.id == NCAST_INT8) return dequantize_as<Int8Lanes>(job, head, scales);
  dequantize_as<Float8Lanes>(job, head, scales);
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
