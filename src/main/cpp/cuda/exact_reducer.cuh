#pragma once

#include <cstdint>
#include <type_traits>

#include "backend/exact_element.h"
#include "cuda/downcast.cuh"
#include "cuda/input_batches.cuh"
#include "cuda/upcast.cuh"

/// True sums and averages of one pack of each input, for any kernel that can fetch those packs.
///
/// `source(k)` returns input `k`'s pack, with zeros past the end.
namespace narrowcast::cuda {

/// Where a pack's values lie, for those that must be read again one by one.
template <class Inputs>
struct PackPlace {
  Inputs inputs;
  int64_t first;
  /// How many values there are from `first` on; it may be more than a pack holds.
  int valid;
  /// The first one's position in the whole call, for stochastic rounding.
  int64_t index;
};

/// Returns `upper`, with the true code wherever `lower` has another.
template <int kOut, int kBytes, class Inputs>
__device__ __noinline__ Pack<kBytes> settle(const ReducePlan& plan, const PackPlace<Inputs> place,
                                            Pack<kBytes> lower, Pack<kBytes> upper) {
  for (int i = 0; i < lesser(place.valid, kBytes / kOut); ++i) {
    if (load_bits(plan.output.format, &lower, i) == load_bits(plan.output.format, &upper, i))
      continue;
    store_true_sum(plan, place.inputs, place.first + i, &upper, i, place.index + i);
  }
  return upper;
}

template <int kBytes>
__device__ __forceinline__ Pack<kBytes> complement(Pack<kBytes> pack) {
#pragma unroll
  for (uint32_t& word : pack.words) word = ~word;
  return pack;
}

/// Two running sums, rounded down and up, so that the true one lies between them. They are equal
/// until an addition is inexact, so a tie stays a tie.
template <class Real>
struct Bounds {
  Real lower = -0.0;
  Real upper = -0.0;

  /// Adds `term` times a power of two, which rounds nothing.
  template <bool kHasUnit>
  __device__ __forceinline__ void add(float term, float unit) {
    if constexpr (std::is_same_v<Real, double>) {
      const double wide = kHasUnit ? term * unit : term;
      *this = {__dadd_rd(lower, wide), __dadd_ru(upper, wide)};
    } else if constexpr (kHasUnit) {
      *this = {__fmaf_rd(term, unit, lower), __fmaf_ru(term, unit, upper)};
    } else {
      *this = {__fadd_rd(lower, term), __fadd_ru(upper, term)};
    }
  }

  /// Rounding down makes x - x into -0, where rounding up agrees with rounding to nearest.
  __device__ __forceinline__ Real signed_lower() const { return lower == upper ? upper : lower; }
};

/// A plan that `is_bounded_sum`, ready for a kernel. Take it as a `__grid_constant__` parameter.
///
/// A cast keeps order, so where both bounds give one code, the true sum gives it too. The bounds
/// have at least 13 bits more than the output, so that leaves few values to `settle`.
struct BoundedReducer {
  ReducePlan plan;
  VectorCodec from;
  VectorCodec to;
  /// The divisor's inverse if that is a power of two, and otherwise 0.
  float exact_inverse;

  BoundedReducer(const ReducePlan& given, bool hardware_fp8)
      : plan(given),
        from(plan.input, hardware_fp8),
        to(plan.output, hardware_fp8),
        exact_inverse(plan.divides_by_power_of_two() ? 1.0F / static_cast<float>(plan.divisor())
                                                     : 0) {}

  __host__ __device__ static constexpr bool bounds_in_float64(int input_width, int output_width) {
    return input_width == 4 || output_width == 4;
  }

  /// The bounds are divided to nearest, and a float64 one reaches a narrow output through float32.
  static bool serves(const ReducePlan& plan) {
    if (!plan.is_bounded_sum()) return false;
    if (!bounds_in_float64(plan.input.bits / 8, plan.output.format.bits / 8)) {
      return plan.can_divide_in(kFormats[NCAST_FLOAT32]);
    }
    return plan.can_divide_in(kFormats[NCAST_FLOAT64]) &&
           plan.output.rounding != Rounding::kStochastic;
  }

  template <int kIn, int kOut, int kCount, class Source, class Inputs>
  __device__ __forceinline__ Pack<kOut * kCount> reduce(const Source& source,
                                                        const PackPlace<Inputs>& place) const {
    using Real = std::conditional_t<bounds_in_float64(kIn, kOut), double, float>;
    Bounds<Real> sums[kCount];
    bool misread = false;
    with_path<kIn>(from, [&](auto path) {
      constexpr Path kPath = path.value;
      if constexpr (kPath != Path::kInt8) {
        for_each_input(plan.input_count, source, [&](const auto& codes) {
          if (kPath == Path::kSoftware && from.has_rare_codes)
            misread |= holds_rare_codes(from, codes);
          const Values<kCount> term = widen<kIn, kCount, kPath>(from, codes);
#pragma unroll
          for (int i = 0; i < kCount; ++i)
            sums[i].template add<kPath == Path::kSoftware>(term.at[i], from.unit);
        });
      }
    });

    bool is_exact = !misread;
#pragma unroll
    for (const Bounds<Real>& sum : sums) is_exact &= sum.lower == sum.upper;
    const Pack<kOut* kCount> upper =
        cast<kOut, kCount>([&](int i) { return sums[i].upper; }, place.index);
    if (is_exact) return upper;

    Pack<kOut* kCount> lower =
        cast<kOut, kCount>([&](int i) { return sums[i].signed_lower(); }, place.index);
    if (misread) lower = complement(upper);
    uint32_t difference = 0;
#pragma unroll
    for (int w = 0; w < kOut * kCount / 4; ++w) difference |= lower.words[w] ^ upper.words[w];
    return __builtin_expect(difference == 0, true) ? upper
                                                   : settle<kOut>(plan, place, lower, upper);
  }

 private:
  template <int kOut, int kCount, class Bound>
  __device__ __forceinline__ Pack<kOut * kCount> cast(const Bound& bound, int64_t index) const {
    using Real = decltype(bound(0));
    Values<kCount> values;
    const auto fill = [&](const auto& divide) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const Real quotient = divide(bound(i));
        const bool rounds_again = std::is_same_v<Real, double> && kOut < 4;
        values.at[i] = rounds_again ? round_to_odd_float(quotient) : static_cast<float>(quotient);
      }
    };
    if (exact_inverse != 0) {
      fill([inverse = static_cast<Real>(exact_inverse)](Real sum) { return sum * inverse; });
    } else {
      fill([divisor = static_cast<Real>(plan.divisor())](Real sum) { return sum / divisor; });
    }
    return downcast<kOut>(to, values, index);
  }
};

/// Whether `sum_float64` gives this plan.
__host__ __device__ inline bool is_true_float64_sum(const ReducePlan& plan) {
  return plan.method == Method::kExactFloats && plan.input.id == NCAST_FLOAT64 &&
         plan.output.format.id == NCAST_FLOAT64 && plan.output.is_ieee_default();
}

template <class Source, class Inputs>
__device__ __forceinline__ Pack<16> sum_float64(const ReducePlan& plan, const Source& source,
                                                const PackPlace<Inputs>& place) {
  CompensatedSum x{-0.0, 0};
  CompensatedSum y{-0.0, 0};
  for_each_input(plan.input_count, source, [&](const Pack<16>& pack) {
    const auto terms = bit_cast<double2>(pack);
    x = x.plus(terms.x);
    y = y.plus(terms.y);
  });
  if (plan.divisor() != 1) {
    x = x.over(plan.divisor());
    y = y.over(plan.divisor());
  }
  const double2 results{x.nearest(), y.nearest()};
  const auto codes = bit_cast<Pack<16>>(results);
  if (__builtin_expect(results.x == results.x && results.y == results.y, true)) return codes;
  return settle<8>(plan, place, complement(codes), codes);
}

}  // namespace narrowcast::cuda
