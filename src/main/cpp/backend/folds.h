#pragma once

#include <cmath>
#include <cstdint>

#include "backend/element.h"
#include "backend/fold_plan.h"
#include "format/compensated_sum.h"
#include "format/exact_sum.h"

/// The running state of each kind of fold: what it starts as, how two merge, and the result.
///
/// The backends share these, and each has its own loops that turn elements into a state.
namespace narrowcast {

/// One real value of a fold's output, and the elements that it stands for.
struct FoldTarget {
  int64_t at;
  int64_t begin;
  int64_t count;
};

namespace folds_detail {

HOST_DEVICE int64_t noise_index(const FoldJob& job, const FoldTarget& target) {
  return job.first_index * job.plan.parts + target.at;
}

HOST_DEVICE void write(const FoldJob& job, const FoldTarget& target, double value) {
  store_double(job.plan.output, job.output, target.at, value, noise_index(job, target));
}

HOST_DEVICE void write(const FoldJob& job, const FoldTarget& target, const Exact& value) {
  store_exact(job.plan.output, job.output, target.at, value, noise_index(job, target));
}

/// The quotient in 128 bits, whose last is set if any further one is.
HOST_DEVICE Exact divide(const Exact& value, uint64_t divisor) {
  if (value.category == Category::kZero) return value;
  const int lift = 127 - highest_bit(value.significand);
  const Uint128 quotient = (value.significand << lift) / divisor;
  const int room = 127 - highest_bit(quotient);
  const Uint128 rest = ((value.significand << lift) - quotient * divisor) << room;
  const Uint128 more = rest / divisor;
  return Exact::of(value.negative, quotient << room | more | (more * divisor != rest ? 1 : 0),
                   value.exponent - lift - room);
}

}  // namespace folds_detail

/// Sums, products and dot products in float64.
struct RealFold {
  double value;

  /// Starting a sum from +0 would turn a sum of -0 into +0.
  HOST_DEVICE static RealFold start(const FoldPlan& plan) {
    return {plan.op == Operator::kProd ? 1 : -0.0};
  }

  HOST_DEVICE void merge(const FoldPlan& plan, const RealFold& other) {
    value = plan.op == Operator::kProd ? value * other.value : value + other.value;
  }

  HOST_DEVICE void finish(const FoldJob& job, const FoldTarget& target) {
    if (job.plan.op == Operator::kAvg) value /= static_cast<double>(target.count);
    folds_detail::write(job, target, target.count == 0 ? value + 0.0 : value);
  }
};

/// True sums, and products modulo 2^64.
struct IntegerFold {
  Int128 value;

  HOST_DEVICE static IntegerFold start(const FoldPlan& plan) {
    return {plan.op == Operator::kProd ? 1 : 0};
  }

  HOST_DEVICE void merge(const FoldPlan& plan, const IntegerFold& other) {
    const uint64_t product = static_cast<uint64_t>(value) * static_cast<uint64_t>(other.value);
    value = plan.op == Operator::kProd ? product : value + other.value;
  }

  HOST_DEVICE void finish(const FoldJob& job, const FoldTarget& target) const {
    const FoldPlan& plan = job.plan;
    const Exact total =
        plan.wraps ? decode(plan.accumulator, static_cast<uint64_t>(value)) : Exact::of(value);
    folds_detail::write(
        job, target, plan.op == Operator::kAvg ? folds_detail::divide(total, target.count) : total);
  }
};

struct ExactFold {
  ExactSum sum;

  HOST_DEVICE static ExactFold start(const FoldPlan&) { return {}; }

  HOST_DEVICE void merge(const FoldPlan&, const ExactFold& other) { sum.add(other.sum); }

  /// Most neighbours add up in float64 with nothing lost, which is far cheaper.
  HOST_DEVICE void add(const double* values, int count) {
    double run = -0.0;
    for (int i = 0; i < count; ++i) {
      const double next = run + values[i];
      const bool is_exact = is_exact_sum(run, values[i], next);
      if (!is_exact) sum.add(run);
      run = is_exact ? next : values[i];
    }
    sum.add(run);
  }

  HOST_DEVICE void finish(const FoldJob& job, const FoldTarget& target) {
    if (target.count == 0) sum.add(0.0);
    folds_detail::write(job, target, sum.finish(job.plan.op == Operator::kAvg ? target.count : 1));
  }
};

/// The first element of the greatest `KeyOrder::extremity`.
struct ExtremeFold {
  uint64_t extremity;
  int64_t index;

  HOST_DEVICE static ExtremeFold start(const FoldPlan&) { return {0, INT64_MAX}; }

  HOST_DEVICE void merge(const FoldPlan&, const ExtremeFold& other) {
    if (other.extremity > extremity || (other.extremity == extremity && other.index < index)) {
      *this = other;
    }
  }

  HOST_DEVICE void finish(const FoldJob& job, const FoldTarget& target) const {
    if (job.plan.method == FoldMethod::kLocation) {
      return store(job.output, target.at, index - target.begin);
    }
    folds_detail::write(job, target, load_exact(job.plan.input, job.input, index));
  }
};

/// Sums of squares at three scales, so that no norm overflows or vanishes on the way.
struct NormFold {
  static constexpr double kUp = 0x1p600;
  static constexpr double kDown = 0x1p-600;

  double tiny;
  double ordinary;
  double huge;

  HOST_DEVICE static NormFold start(const FoldPlan&) { return {0, 0, 0}; }

  /// The state of a block, given the sum of the squares of its values times any scale.
  template <class SquaresAt>
  HOST_DEVICE static NormFold of(const SquaresAt& squares_at) {
    const double squares = squares_at(1.0);
    if (squares < 0x1p-900) return {squares_at(kUp), 0, 0};
    if (squares > 0x1p900) return {0, 0, squares_at(kDown)};
    return {0, squares, 0};
  }

  HOST_DEVICE void merge(const FoldPlan&, const NormFold& other) {
    *this = {tiny + other.tiny, ordinary + other.ordinary, huge + other.huge};
  }

  HOST_DEVICE void finish(const FoldJob& job, const FoldTarget& target) const {
    double norm = std::sqrt(tiny) * kDown;
    if (ordinary != 0) norm = std::sqrt(ordinary + tiny * kDown * kDown);
    if (huge != 0) norm = std::sqrt(huge + ordinary * kDown * kDown) * kUp;
    folds_detail::write(job, target, norm);
  }
};

/// What a scan's running value starts as. An exclusive sum shows it, so there it is +0.
template <class T>
HOST_DEVICE T scan_identity(Operator op, bool is_shown) {
  if (op == Operator::kSum) return is_shown ? T{0} : -T{0};
  if (op == Operator::kProd) return 1;
  if constexpr (std::is_integral_v<T>) {
    const auto highest = static_cast<T>(std::is_signed_v<T> ? INT64_MAX : UINT64_MAX);
    return op == Operator::kMin ? highest : ~highest;
  } else {
    const T infinity = float_of(kInfinityBits);
    return op == Operator::kMin ? infinity : -infinity;
  }
}

}  // namespace narrowcast
