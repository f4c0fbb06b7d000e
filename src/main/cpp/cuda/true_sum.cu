#include "cuda/exact_reducer.cuh"
#include "cuda/reduce_launch.cuh"

namespace narrowcast::cuda {
namespace {

/// A thread's values. Bounds in float64 take four registers each, so eight of those are enough.
template <int kIn, int kOut>
constexpr int kPackCount = kIn == 1 && kOut == 4 ? 8 : 16 / kIn;

/// Writes `reduce(source, place)` for this thread's pack. With `kIsPlain` the launch
/// `has_plain_addresses`, and a last pack that is not whole goes value by value.
template <int kIn, int kOut, int kCount, bool kIsPlain, class Reduce>
__device__ __forceinline__ void reduce_pack(const ReducePlan& plan, const Inputs& inputs,
                                            const Span& span, const Reduce& reduce) {
  const int64_t at = span.mine(kCount);
  if (at >= span.end) return;
  const auto valid = static_cast<int>(lesser<int64_t>(span.end - at, kCount));
  const PackPlace<const Inputs&> place{inputs, at, valid, span.first_index + at};
  Pack<kOut * kCount> codes{};
  if constexpr (!kIsPlain) {
    codes =
        reduce([&](int k) { return fetch<kIn * kCount>(inputs[k], at * kIn, valid * kIn); }, place);
  } else if (valid == kCount) {
    codes = reduce([&](int k) { return load_plainly<kIn * kCount>(inputs, k, at * kIn); }, place);
  } else {
    codes = settle<kOut>(plan, place, complement(codes), codes);
  }
  put(codes, span.output, at * kOut, valid * kOut);
}

template <int kIn, int kOut, bool kIsPlain>
__global__ void __launch_bounds__(kThreadsPerBlock, 4)
    sum_within_bounds(const __grid_constant__ BoundedReducer reducer,
                      const __grid_constant__ Inputs inputs, const Span span) {
  constexpr int kCount = kPackCount<kIn, kOut>;
  reduce_pack<kIn, kOut, kCount, kIsPlain>(
      reducer.plan, inputs, span, [&](const auto& source, const auto& place) {
        return reducer.reduce<kIn, kOut, kCount>(source, place);
      });
}

template <bool kIsPlain>
__global__ void __launch_bounds__(kThreadsPerBlock, 4)
    sum_compensated(const __grid_constant__ ReducePlan plan, const __grid_constant__ Inputs inputs,
                    const Span span) {
  reduce_pack<8, 8, 2, kIsPlain>(plan, inputs, span, [&](const auto& source, const auto& place) {
    return sum_float64(plan, source, place);
  });
}

}  // namespace

bool launch_true_sum(const ReduceLaunch& launch, bool hardware_fp8) {
  const ReducePlan& plan = launch.plan;
  const auto run = [&](int pack_count, auto plain_kernel, auto any_kernel, const auto& arithmetic) {
    launch.in_packs(pack_count, [&](unsigned blocks, const Span& span) {
      const auto kernel = launch.has_plain_addresses(span) ? plain_kernel : any_kernel;
      kernel<<<blocks, kThreadsPerBlock, 0, launch.stream>>>(arithmetic, launch.inputs, span);
    });
  };
  if (is_true_float64_sum(plan)) {
    run(2, sum_compensated<true>, sum_compensated<false>, plan);
    return true;
  }
  if (!BoundedReducer::serves(plan)) return false;
  with_widths(plan.input, plan.output.format, [&](auto in, auto out) {
    constexpr int kIn = decltype(in)::value;
    constexpr int kOut = decltype(out)::value;
    run(kPackCount<kIn, kOut>, sum_within_bounds<kIn, kOut, true>,
        sum_within_bounds<kIn, kOut, false>, BoundedReducer(plan, hardware_fp8));
  });
  return true;
}

}  // namespace narrowcast::cuda
