#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "cpu/target/lanes.h"
#include "cpu/target/walk.h"
#include "format/scale.h"

/// `Kernels::quantize`, `quantize_with_scales` and `dequantize`.
namespace narrowcast::cpu::NARROWCAST_TARGET {

inline bool can_stream(bool bypass_cache, const void* output) {
  return bypass_cache && reinterpret_cast<uintptr_t>(output) % 64 == 0;
}

template <class Out>
void quantize_as(const BlockJob job, const Scaler scaler, void* scales) {
  const Out out(job.encoding);
  const Float32Lanes in(job.encoding);
  const bool stream = can_stream(job.bypass_cache, job.output);
  const auto* values = static_cast<const char*>(job.input);
  // Measuring a long block is too quick to hide the memory's time, so the codes of an earlier one
  // ask for it. That is the next at the same place of the walk.
  const int64_t lead = 4 * job.block <= kPrefetchBytes ? 0 : (stream ? 1 : 2) * job.block;
  const auto choose_scale = [&](int64_t begin) __attribute__((always_inline)) {
    Amax amax;
    for (int64_t at = begin; at < begin + job.block; at += kGroup) {
      for (int line = 0; line < 4 * kGroup; line += 64) prefetch_ahead(values + 4 * at + line);
      amax.add(in.upcast(values + 4 * at));
    }
    return scaler.scale_for(amax.key());
  };
  const auto write_codes = [&](int64_t begin, float scale) __attribute__((always_inline)) {
    for (int64_t at = begin; at < begin + job.block; at += kGroup) {
      for (int line = 0; lead != 0 && line < 4 * kGroup; line += 64) {
        __builtin_prefetch(values + 4 * (at + lead) + line);
      }
      Group group = in.upcast(values + 4 * at);
      divide(group, scale);
      out.downcast(group, static_cast<char*>(job.output) + at, 0, stream);
    }
  };
  // Each block's codes wait for the next block's scale, so that nothing waits for a division.
  int64_t waiting = -1;
  float waiting_scale = 0;
  const int64_t blocks = job.count / job.block;
  const Walk walk(0, blocks, divide_up(kLeastTurn, job.block), stream);
  for (uint64_t index = 0; index < walk.pieces(); ++index) {
    const Walk::Piece piece = walk.piece(index);
    for (int64_t block = piece.begin; block < piece.end; ++block) {
      const float scale = choose_scale(block * job.block);
      scaler.store_scale(scales, block, scale);
      if (waiting >= 0) write_codes(waiting * job.block, waiting_scale);
      waiting = block;
      waiting_scale = scale;
    }
  }
  write_codes(waiting * job.block, waiting_scale);
}

inline void quantize(const BlockJob& job, const Scaler& scaler, void* scales) {
  if (job.encoding.format.id == NCAST_INT8) return quantize_as<Int8Lanes>(job, scaler, scales);
  quantize_as<Float8Lanes>(job, scaler, scales);
}

template <class Out>
void quantize_with_scales_as(const BlockJob job, const float* scales, const char* upcoming) {
  const Out out(job.encoding);
  const bool stream = can_stream(job.bypass_cache, job.output);
  for (int64_t at = 0; at < job.count; ++scales) {
    const float scale = *scales;
    for (const int64_t end = lesser(at + job.block, job.count); at < end; at += kGroup) {
      // Only as far as the second-level cache, since they wait for a whole tile.
      for (int line = 0; line < 4 * kGroup; line += 64) {
        __builtin_prefetch(upcoming + 4 * at + line, 0, 2);
      }
      Group group = Float32Lanes(job.encoding).upcast(static_cast<const char*>(job.input) + 4 * at);
      divide(group, scale);
      out.downcast(group, static_cast<char*>(job.output) + at, 0, stream);
    }
  }
}

inline void quantize_with_scales(const BlockJob& job, const float* scales, const void* upcoming) {
  const auto* bytes = static_cast<const char*>(upcoming);
  if (job.encoding.format.id == NCAST_INT8) {
    return quantize_with_scales_as<Int8Lanes>(job, scales, bytes);
  }
  quantize_with_scales_as<Float8Lanes>(job, scales, bytes);
}

/// Does the job again with `Scaler::finite_product`, which hardly any block needs.
template <class In>
[[gnu::noinline]] void dequantize_huge(const BlockJob job, int64_t head, const float* scales) {
  const In in(job.encoding);
  const Float32Lanes out(job.encoding);
  for (int64_t at = 0; at < job.count; at += kGroup) {
    out.downcast(in.upcast(static_cast<const char*>(job.input) + at),
                 static_cast<char*>(job.output) + 4 * at, 0, false);
  }
  multiply_without_overflow(job.output, job.count, head, job.block, scales);
}

template <class In>
void dequantize_as(const BlockJob job, int64_t head, const float* scales) {
  const In in(job.encoding);
  const Float32Lanes out(job.encoding);
  const bool stream = can_stream(job.bypass_cache, job.output);
  const float* next_scale = scales;
  bool has_huge_scale = false;
  for (int64_t at = 0, end = head; at < job.count; end = lesser(end + job.block, job.count)) {
    const float scale = *next_scale++;
    has_huge_scale |= Scaler::is_huge(scale);
    for (; at < end; at += kGroup) {
      const char* codes = static_cast<const char*>(job.input) + at;
      prefetch_ahead(codes);
      Group group = in.upcast(codes);
      multiply(group, scale);
      out.downcast(group, static_cast<char*>(job.output) + 4 * at, 0, stream);
    }
  }
  if (has_huge_scale) dequantize_huge<In>(job, head, scales);
}

inline void dequantize(const BlockJob& job, int64_t head, const float* scales) {
  if (job.encoding.format.id == NCAST_INT8) return dequantize_as<Int8Lanes>(job, head, scales);
  dequantize_as<Float8Lanes>(job, head, scales);
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
