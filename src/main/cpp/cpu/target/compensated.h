#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "format/compensated_sum.h"

/// `CompensatedSum` over a block, in loops that the compiler vectorizes for each target.
namespace narrowcast::cpu::NARROWCAST_TARGET {

inline void add_compensated(const void* __restrict terms, bool are_first, const void* next,
                            CompensatedBlock& __restrict block, int64_t count) {
  const auto for_each_term = [&](const auto& take) {
    const auto step = [&](int64_t i) {
      const CompensatedSum result = take(i, load<double>(terms, i));
      block.sums[i] = result.sum;
      block.excesses[i] = result.excess;
    };
    // A few lines at a time, so that the next input arrives while this one is added.
    constexpr int64_t kRun = 32;
    int64_t at = 0;
    for (; at + kRun <= count; at += kRun) {
      for (int64_t i = 0; i < kRun; i += 8)
        __builtin_prefetch(static_cast<const char*>(next) + 8 * (at + i));
      for (int64_t i = 0; i < kRun; ++i) step(at + i);
    }
    for (; at < count; ++at) step(at);
  };
  if (are_first) return for_each_term([](int64_t, double term) { return CompensatedSum{term, 0}; });
  for_each_term([&](int64_t i, double term) {
    return CompensatedSum{block.sums[i], block.excesses[i]}.plus(term);
  });
}

template <Narrowing kNarrowing>
bool narrow_block(CompensatedBlock& block, int64_t count) {
  uint64_t unknown = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double result = narrow({block.sums[i], block.excesses[i]}, kNarrowing);
    block.sums[i] = result;
    unknown |= result != result ? ~uint64_t{0} : 0;
  }
  return unknown != 0;
}

inline bool finish_compensated(CompensatedBlock& block, int32_t divisor, Narrowing narrowing,
                               int64_t count) {
  for (int64_t i = 0; i < count && divisor != 1; ++i) {
    const CompensatedSum average =
        CompensatedSum{block.sums[i], block.excesses[i]}.divided_by(divisor);
    block.sums[i] = average.sum;
    block.excesses[i] = average.excess;
  }
  if (narrowing == Narrowing::kNearest) return narrow_block<Narrowing::kNearest>(block, count);
  if (narrowing == Narrowing::kOdd) return narrow_block<Narrowing::kOdd>(block, count);
  return narrow_block<Narrowing::kUnrounded>(block, count);
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
