#pragma once

#include <algorithm>
#include <cstdint>

#include "format/scheme.h"

namespace narrowcast::collective {

/// Some consecutive elements, or bytes.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }
  bool is_empty() const { return end <= begin; }
  bool covers(Range other) const { return begin <= other.begin && other.end <= end; }

  Range overlap(Range other) const {
    const int64_t start = std::max(begin, other.begin);
    return {start, std::max(start, std::min(end, other.end))};
  }

  /// Piece `index` when cut into pieces of `length`; empty past the end.
  Range piece(int64_t index, int64_t length) const {
    return {std::min(end, begin + index * length), std::min(end, begin + (index + 1) * length)};
  }

  /// An empty range still has one piece, so that the peer hears of the call.
  int64_t piece_count(int64_t length) const {
    return count() <= length ? 1 : divide_up(count(), length);
  }
};

/// How far apart the shares of `count` elements among `owners` start: a whole number of granules.
inline int64_t share_stride(int64_t count, int64_t granule, int64_t owners) {
  return divide_up(divide_up(count, granule), owners) * granule;
}

/// Share `index` of those. No share is longer than the first.
inline Range even_share(int64_t count, int64_t granule, int64_t index, int64_t owners) {
  return Range{0, count}.piece(index, share_stride(count, granule, owners));
}

}  // namespace narrowcast::collective
