#include "backend/bins.h"

#include <cmath>
#include <iomanip>
#include <optional>

#include "backend/fold_plan.h"
#include "base/error.h"
#include "format/exact_sum.h"
#include "narrowcast/tensors.h"

namespace narrowcast {
namespace {

void check_edges(const double* edges, int32_t edge_count, int64_t count) {
  if (count < 1 || count > NCAST_MOST_BINS) {
    fail(NCAST_INVALID_ARGUMENT, "a histogram has 1 to ", int{NCAST_MOST_BINS}, " bins, not ",
         count);
  }
  if (edges == nullptr || (edge_count != 2 && edge_count != count + 1)) {
    fail(NCAST_INVALID_ARGUMENT, count, " bins need ", count + 1,
         " edges, or 2 to divide evenly, but have ", edges == nullptr ? 0 : edge_count);
  }
  for (int32_t i = 0; i + 1 < edge_count; ++i) {
    const bool is_finite = std::isfinite(edges[i]) && std::isfinite(edges[i + 1]);
    if (is_finite && edges[i] < edges[i + 1]) continue;
    fail(NCAST_INVALID_ARGUMENT, edge_count == 2 ? "the range" : text("bin ", i), " [",
         std::setprecision(17), edges[i], ", ", edges[i + 1], ") is ",
         is_finite ? "empty; edges must rise" : "not finite");
  }
}

Exact even_edge(double lower, double upper, int64_t index, int64_t count) {
  ExactSum sum;
  sum.add(lower, count - index);
  sum.add(upper, index);
  return sum.finish(static_cast<uint32_t>(count));
}

/// Whether a value that is not negative is below a positive one.
bool is_below(const Exact& a, const Exact& b) {
  if (a.category == Category::kZero) return true;
  const int a_top = highest_bit(a.significand);
  const int b_top = highest_bit(b.significand);
  if (a_top + a.exponent != b_top + b.exponent) return a_top + a.exponent < b_top + b.exponent;
  return a.significand << (127 - a_top) < b.significand << (127 - b_top);
}

std::optional<uint64_t> first_key_from(Exact edge, const Format& format, const KeyOrder& order) {
  // Both zeros are at an edge of zero, and -0 has the lower key.
  edge.negative = edge.negative || edge.category == Category::kZero;
  const Encoding truncation{format, Rounding::kTowardZero, Overflow::kSaturate, 0};
  const uint64_t last_key = ~uint64_t{0} >> (64 - format.bits);
  const uint64_t code = static_cast<uint64_t>(encode(truncation, edge, 0)) & last_key;
  const uint64_t key = order.key(code);
  if (edge.negative || !is_below(decode(format, code), edge)) return key;
  return key == last_key ? std::nullopt : std::optional(key + 1);
}

}  // namespace

Bins plan_bins(const Format& samples, const double* edges, int32_t edge_count, int64_t count,
               std::vector<uint64_t>& thresholds) {
  require_plain_real(samples, "a histogram");
  check_edges(edges, edge_count, count);
  const Format& format = samples.kind == Kind::kBool ? kFormats[NCAST_UINT8] : samples;
  const KeyOrder order(format, false);
  const bool is_even = edge_count == 2;
  for (int64_t i = 0; i <= count; ++i) {
    const Exact edge = is_even ? even_edge(edges[0], edges[1], i, count) : exact_value(edges[i]);
    const auto key = first_key_from(edge, format, order);
    if (!key) break;
    thresholds.push_back(*key);
  }
  return {order,
          format.kind,
          static_cast<int32_t>(count),
          thresholds.data(),
          static_cast<int32_t>(thresholds.size()),
          edges[0],
          static_cast<double>(count) / (edges[edge_count - 1] - edges[0])};
}

}  // namespace narrowcast
