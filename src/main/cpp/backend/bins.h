#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "format/key_order.h"

namespace narrowcast {

/// Finds a sample's bin by comparing integer keys, so nothing is rounded. Plain data.
struct Bins {
  static constexpr int32_t kOutside = -1;

  KeyOrder order;
  Kind kind;
  int32_t count;
  /// For each edge, the first key whose value is not below it. Edges above every key are left out.
  const uint64_t* thresholds;
  int32_t threshold_count;
  /// For a first guess, which is right for most samples if the bins are even.
  double lower;
  double bins_per_unit;

  template <class Word>
  HOST_DEVICE int32_t find(Word code) const {
    const uint64_t key = order.key(code);
    if constexpr (sizeof(Word) >= 4) {
      const double place = (roughly(code) - lower) * bins_per_unit;
      if (place >= 0 && place < threshold_count - 1) {
        const auto guess = static_cast<int32_t>(place);
        if (thresholds[guess] <= key && key < thresholds[guess + 1]) return guess;
      }
    }
    if (threshold_count == 0 || key < thresholds[0]) return kOutside;
    int32_t bin = 0;
    for (int32_t left = threshold_count; left > 1; left -= left / 2) {
      bin += thresholds[bin + left / 2] <= key ? left / 2 : 0;
    }
    return bin < count ? bin : kOutside;
  }

 private:
  template <class Word>
  HOST_DEVICE double roughly(Word code) const {
    using Float = std::conditional_t<sizeof(Word) == 4, float, double>;
    if (kind == Kind::kFloat) return bit_cast<Float>(code);
    if (kind == Kind::kUnsigned) return static_cast<double>(code);
    return static_cast<double>(static_cast<std::make_signed_t<Word>>(code));
  }
};

/// Checks the edges, and returns bins whose thresholds lie in `thresholds`. There are `count + 1`
/// edges, or two that are divided evenly.
Bins plan_bins(const Format& samples, const double* edges, int32_t edge_count, int64_t count,
               std::vector<uint64_t>& thresholds);

}  // namespace narrowcast
