// `Kernels::sum_exactly`. Like table.cc, it is compiled once for each instruction set.
//
// Each sum is added up twice, rounding up and rounding down. A cast keeps order, so where both
// bounds give one code, the true sum gives it too. The bounds have at least 13 bits more than the
// output, so that leaves few elements, and those are done again one by one.

#ifndef NARROWCAST_PORTABLE

#include <cstdint>
#include <type_traits>

#include "cpu/kernels.h"
#include "cpu/target/bounds.h"
#include "cpu/target/cut.h"
#include "cpu/target/lanes.h"
#include "cpu/target/lookahead.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {
namespace {

/// Upcasts the groups of one sum.
template <class In>
class Reader {
 public:
  HWY_INLINE Reader(const In&, const char*) {}

  HWY_INLINE static Group read(const char* codes) { return In::upcast(codes); }
  HWY_INLINE static float unit(const In&) { return 1; }
  HWY_INLINE static bool misread() { return false; }
};

/// Reads values over `unit`, and looks for special codes once for all inputs.
template <>
class Reader<Float8Lanes> {
 public:
  HWY_INLINE Reader(const Float8Lanes& in, const char* first)
      : in_(in), specials_(load_vector(first)) {}

  HWY_INLINE Group read(const char* codes) {
    specials_.add(load_vector(codes));
    return in_.widen(codes);
  }
  HWY_INLINE static float unit(const Float8Lanes& in) { return in.widened_unit(); }
  HWY_INLINE bool misread() const { return specials_.found(in_.codec()); }

 private:
  const Float8Lanes& in_;
  SpecialCodes specials_;
};

/// Stores the codes of `upper`, but the true one wherever the bounds' codes differ.
[[gnu::noinline]] void store_settled(const SumJob& job, int64_t at, int64_t size, const char* lower,
                                     char* upper, bool all_are_open) {
  const int64_t width = job.encoding.format.bytes_for(1);
  for (int64_t byte = 0; byte < size * width; ++byte) {
    if (!all_are_open && lower[byte] == upper[byte]) continue;
    const int64_t i = byte / width;
    store_true_code(job, at + i, upper + i * width);
    byte = (i + 1) * width - 1;
  }
  // Only now, since the output may be an input.
  memcpy(static_cast<char*>(job.output) + at * width, upper, size * width);
}

/// Its fields are copies, which stay in registers; the job's would be read again after each store.
template <class In, class Out>
class BoundedSum {  // NOLINT(clang-analyzer-optin.performance.Padding): it lives in registers
  static constexpr bool kIsWide = Out::kBytes == 4;
  using Bound = std::conditional_t<kIsWide, WideBounds, Bounds<Floats>>;
  using Real = std::conditional_t<kIsWide, double, float>;

 public:
  /// AVX2 has 16 registers, so it takes a group's wide bounds in two passes over the inputs.
  static constexpr int kPasses = kIsWide && kVectorBytes == 32 ? 2 : 1;

  struct GroupBounds {
    Bound quarters[4];
    /// Whether they bound nothing, since a special code was read as a number.
    bool are_void;
  };

  HWY_INLINE BoundedSum(const SumJob& job, const Encoding& input)
      : job_(job),
        in_(input),
        out_(job.encoding),
        inputs_(job.inputs),
        count_(job.input_count),
        divisor_(static_cast<Real>(job.divisor) / Reader<In>::unit(in_)),
        inverse_(1 / divisor_),
        inverse_is_exact_((job.divisor & (job.divisor - 1)) == 0) {}

  /// `fetch(codes)` returns where to read a group that lies at `codes`.
  template <class Fetch>
  HWY_INLINE void bound(const Upward& up, int64_t at, const Fetch& fetch,
                        GroupBounds& bounds) const {
    bound_quarters<0>(up, at, fetch, bounds);
    if constexpr (kPasses == 2) bound_quarters<2>(up, at, fetch, bounds);
  }

  /// Casts the bounds, and writes the `size` results that start at element `at`.
  HWY_INLINE void write(const GroupBounds& bounds, int64_t at, int64_t size, char* output,
                        bool stream) const {
    const Bound* sums = bounds.quarters;
    const bool is_usual = size == kGroup && !bounds.are_void;
    if constexpr (kIsWide) {
      if (HWY_LIKELY(is_usual && are_tight(sums[0], sums[1], sums[2], sums[3]))) {
        return store_group(
            {result_of(sums[0]), result_of(sums[1]), result_of(sums[2]), result_of(sums[3])},
            output + at * Out::kBytes, stream);
      }
    }
    const Ends a = ends_of(sums[0]);
    const Ends b = ends_of(sums[1]);
    const Ends c = ends_of(sums[2]);
    const Ends d = ends_of(sums[3]);
    alignas(64) char lower[kGroup * Out::kBytes];
    alignas(64) char upper[kGroup * Out::kBytes];
    out_.downcast({a.lower, b.lower, c.lower, d.lower}, lower, job_.first_index + at, false);
    out_.downcast({a.upper, b.upper, c.upper, d.upper}, upper, job_.first_index + at, false);
    Words difference = splat<int32_t>(0);
    for (int64_t byte = 0; byte < kGroup * Out::kBytes; byte += kVectorBytes) {
      difference = difference | as<int32_t>(load_vector(lower + byte) ^ load_vector(upper + byte));
    }
    if (HWY_UNLIKELY(!is_usual || !hn::AllTrue(Tag<int32_t>(), difference == splat<int32_t>(0)))) {
      return store_settled(job_, at, size, lower, upper, bounds.are_void);
    }
    for (int64_t byte = 0; byte < kGroup * Out::kBytes; byte += kVectorBytes) {
      store_vector(load_vector(upper + byte), output + at * Out::kBytes + byte, stream);
    }
  }

 private:
  /// Calls `body(q)` for the quarters of one pass, with each as a constant.
  template <int kFirst, class Body>
  HWY_INLINE static void for_each_quarter(const Body& body) {
    body(std::integral_constant<int, kFirst>());
    body(std::integral_constant<int, kFirst + 1>());
    if constexpr (kPasses == 1) {
      body(std::integral_constant<int, 2>());
      body(std::integral_constant<int, 3>());
    }
  }

  /// Quarter `kQuarter` of the group that `codes` were read as.
  template <int kQuarter>
  HWY_INLINE static auto term_of(const Group& group, const char* codes) {
    const Floats values = kQuarter == 0   ? group.a
                          : kQuarter == 1 ? group.b
                          : kQuarter == 2 ? group.c
                                          : group.d;
    if constexpr (!kIsWide) {
      return values;
    } else if constexpr (In::kBytes == 4) {
      return load_widened(codes + kQuarter * kVectorBytes);  // Loading halves saves a shuffle.
    } else {
      return widen(values);
    }
  }

  template <int kFirst, class Fetch>
  HWY_INLINE void bound_quarters(const Upward& up, int64_t at, const Fetch& fetch,
                                 GroupBounds& bounds) const {
    const char* codes = fetch(codes_at(0, at));
    Reader<In> reader(in_, codes);
    Group group = reader.read(codes);
    Bound sums[4];
    for_each_quarter<kFirst>([&](auto q) { sums[q].start(term_of<q.value>(group, codes)); });
    for (int k = 1; k < count_; ++k) {
      codes = fetch(codes_at(k, at));
      group = reader.read(codes);
      for_each_quarter<kFirst>([&](auto q) { sums[q].add(up, term_of<q.value>(group, codes)); });
    }
    if constexpr (!kIsWide) {
      if (!inverse_is_exact_) {
        for_each_quarter<kFirst>([&](auto q) { sums[q].divide(up, splat<float>(divisor_)); });
      } else if (inverse_ != 1) {
        for_each_quarter<kFirst>([&](auto q) { sums[q].multiply(up, splat<float>(inverse_)); });
      }
    }
    for_each_quarter<kFirst>([&](auto q) { bounds.quarters[q].assign(sums[q]); });
    bounds.are_void = reader.misread();
  }

  HWY_INLINE Floats result_of(const WideBounds& tight) const {
    const auto divide = [this](Doubles sum) {
      return divisor_ == 1 ? sum
                           : divide_finite(sum, splat<double>(divisor_), splat<double>(inverse_));
    };
    return to_floats({divide(tight.low.upper), divide(tight.high.upper)});
  }

  HWY_INLINE Ends ends_of(const Bounds<Floats>& divided) const { return Ends(divided); }
  HWY_INLINE Ends ends_of(const WideBounds& sums) const {
    return Ends(sums, splat<double>(divisor_));
  }

  HWY_INLINE const char* codes_at(int k, int64_t at) const {
    return static_cast<const char*>(inputs_[k]) + at * In::kBytes;
  }

  const SumJob& job_;
  const In in_;
  const Out out_;
  const void* const* inputs_;
  int count_;
  Real divisor_;
  Real inverse_;
  bool inverse_is_exact_;
};

/// A group or less, by way of padded copies.
template <class In, class Out>
[[gnu::noinline]] void sum_part(const SumJob& job, int64_t at, int64_t size) {
  const Encoding input = Encoding::nearest(job.input);
  const BoundedSum<In, Out> sum(job, input);
  alignas(64) char padded[kGroup * 4];
  const Floats zeros = splat<float>(0);
  store_group({zeros, zeros, zeros, zeros}, padded, false);
  const auto fetch = [&](const char* codes) {
    return static_cast<const char*>(memcpy(padded, codes, size * In::kBytes));
  };
  typename BoundedSum<In, Out>::GroupBounds bounds;
  {
    const Upward up{Upward::Mode()};
    sum.bound(up, at, fetch, bounds);
    keep_in_memory(&bounds);
  }
  sum.write(bounds, at, size, static_cast<char*>(job.output), false);
}

template <class In, class Out>
[[gnu::noinline]] void sum_groups(const SumJob& job, int64_t begin, int64_t end, bool stream) {
  using Sum = BoundedSum<In, Out>;
  // Where the mode must be switched, enough groups to pay for it.
  constexpr int64_t kRun = Upward::kSwitchesMode ? 8 : 1;
  const Encoding input = Encoding::nearest(job.input);
  const Sum sum(job, input);
  const Upward::Mode mode{};
  Lookahead ahead(job);
  const auto fetch = [&](const char* codes) {
    ahead.ask_for(kGroup * In::kBytes / Sum::kPasses);
    return codes;
  };
  char* output = static_cast<char*>(job.output);
  for (int64_t at = begin; at < end; at += kRun * kGroup) {
    const int64_t groups = kRun == 1 ? 1 : lesser(kRun, (end - at) / kGroup);
    typename Sum::GroupBounds bounds[kRun];
    {
      const Upward up(mode);
      for (int64_t g = 0; g < groups; ++g) {
        ahead.start_round((at + g * kGroup) * In::kBytes);
        sum.bound(up, at + g * kGroup, fetch, bounds[g]);
      }
      keep_in_memory(bounds);
    }
    for (int64_t g = 0; g < groups; ++g)
      sum.write(bounds[g], at + g * kGroup, kGroup, output, stream);
  }
}

/// Half of the plain sum is the true average of two values in their own type, unless it overflows.
template <class Lanes>
[[gnu::noinline]] void average_pairs(const SumJob& job, int64_t begin, int64_t end, bool stream) {
  const Lanes lanes(job.encoding);
  const auto* left = static_cast<const char*>(job.inputs[0]);
  const auto* right = static_cast<const char*>(job.inputs[1]);
  char* output = static_cast<char*>(job.output);
  for (int64_t at = begin; at < end; at += kGroup) {
    const int64_t offset = at * Lanes::kBytes;
    for (int64_t line = 0; line < kGroup * Lanes::kBytes; line += 64) {
      prefetch_ahead(left + offset + line);
      prefetch_ahead(right + offset + line);
    }
    Group sum = Lanes::upcast(left + offset);
    accumulate(sum, Lanes::upcast(right + offset));
    if (HWY_UNLIKELY(exceeds(sum, kInfinityBits - 1))) {
      sum_part<Lanes, Lanes>(job, at, kGroup);
    } else {
      multiply(sum, 0.5F);
      lanes.downcast(sum, output + offset, 0, stream);
    }
  }
}

template <class In, class Out>
void sum_as(const SumJob& job, int64_t begin, int64_t end) {
  const auto part = [&](int64_t at, int64_t size) { sum_part<In, Out>(job, at, size); };
  cut_into_groups<Out::kBytes>(
      job, begin, end, part, [&](int64_t first, int64_t last, bool stream) {
        if constexpr (std::is_same_v<In, Out> && In::kBytes > 1) {
          if (job.divisor == 2 && job.encoding.rounding == Rounding::kNearestEven) {
            return average_pairs<In>(job, first, last, stream);
          }
        }
        sum_groups<In, Out>(job, first, last, stream);
      });
}

}  // namespace

void sum_exactly(const SumJob& job, int64_t begin, int64_t end) {
  with_lanes(job.input, [&](auto in) {
    with_lanes(job.encoding.format, [&](auto out) {
      sum_as<typename decltype(in)::Type, typename decltype(out)::Type>(job, begin, end);
    });
  });
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET

#endif
