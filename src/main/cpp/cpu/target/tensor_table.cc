// Compiled once for each instruction set, like table.cc.

#include "backend/fold_order.h"
#include "cpu/target/dot_rows.h"
#include "cpu/target/lanes.h"
#include "cpu/tensor_kernels.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {
namespace {

constexpr int64_t kSumLanes = fold_order::kFloatLanes;
constexpr int64_t kGroupsOfSum = kSumLanes / kGroup;

/// Folds the upper half of the lanes into the lower, until one is left.
template <Operator kOp, int kLanes>
double fold_lanes(double* lanes) {
  if constexpr (kLanes == 1) {
    return lanes[0];
  } else {
    for (int i = 0; i < kLanes / 2; ++i) {
      lanes[i] = narrowcast::combine<kOp>(lanes[i], lanes[i + kLanes / 2]);
    }
    return fold_lanes<kOp, kLanes / 2>(lanes);
  }
}

template <class In>
double sum_floats_as(const Format& format, const char* codes, int64_t count) {
  constexpr int64_t kRowBytes = kSumLanes * In::kBytes;
  const Encoding encoding = Encoding::nearest(format);
  const In in(encoding);
  alignas(64) float lanes[kSumLanes];
  for (float& lane : lanes) lane = -0.0F;
  Group sums[kGroupsOfSum];
  static_assert(sizeof sums == sizeof lanes);
  for (int g = 0; g < kGroupsOfSum; ++g) {
    sums[g] = Float32Lanes(encoding).upcast(reinterpret_cast<const char*>(lanes));
  }
  for (; count >= kSumLanes; count -= kSumLanes, codes += kRowBytes) {
    for (int line = 0; line < kRowBytes; line += 64) prefetch_ahead(codes + line);
#pragma GCC unroll 4
    for (int g = 0; g < kGroupsOfSum; ++g) {
      accumulate(sums[g], in.upcast(codes + g * kGroup * In::kBytes));
    }
  }
  for (int g = 0; g < kGroupsOfSum; ++g) {
    const Group sum = sums[g];
    memcpy(lanes + g * kGroup, &sum, sizeof sum);
  }
  float rest[kSumLanes];
  if constexpr (In::kBytes == 4) {
    memcpy(rest, codes, count * sizeof(float));
  } else if (count != 0) {
    decode(format, codes, rest, count);
  }
  for (int64_t i = 0; i < count; ++i) lanes[i] += rest[i];
  double wide[kSumLanes];
  for (int i = 0; i < kSumLanes; ++i) wide[i] = lanes[i];
  return fold_lanes<Operator::kSum, kSumLanes>(wide);
}

double sum_floats(const Format& format, const void* input, int64_t count) {
  return with_lanes(format, [&](auto in) {
    return sum_floats_as<typename decltype(in)::Type>(format, static_cast<const char*>(input),
                                                      count);
  });
}

template <Operator kOp, class Term>
double fold_terms(int64_t count, const Term& term) {
  constexpr int kLanes = fold_order::kDoubleLanes;
  double lanes[kLanes];
  for (double& lane : lanes) lane = kOp == Operator::kProd ? 1 : -0.0;
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
#pragma GCC unroll 4
    for (int i = 0; i < kLanes; ++i) lanes[i] = narrowcast::combine<kOp>(lanes[i], term(at + i));
  }
  for (int i = 0; at + i < count; ++i) lanes[i] = narrowcast::combine<kOp>(lanes[i], term(at + i));
  return fold_lanes<kOp, kLanes>(lanes);
}

double fold_doubles(Operator op, const double* values, int64_t count) {
  const auto value = [=](int64_t i) { return values[i]; };
  return op == Operator::kProd ? fold_terms<Operator::kProd>(count, value)
                               : fold_terms<Operator::kSum>(count, value);
}

template <class T>
double dot_as(const void* left, const void* right, int64_t count) {
  return fold_terms<Operator::kSum>(
      count, [=](int64_t i) { return double{load<T>(left, i)} * load<T>(right, i); });
}

double dot(const Format& format, const void* left, const void* right, int64_t count) {
  return format.bits == 32 ? dot_as<float>(left, right, count) : dot_as<double>(left, right, count);
}

#ifdef NARROWCAST_PORTABLE
constexpr auto sum_products = nullptr;
constexpr auto combine_floats = nullptr;
#else
/// The products are exact in float64, so fusing them changes no bit.
template <class In, bool kAreSquares>
double sum_products_as(const Format& format, const char* left, const char* right, int64_t blocks) {
  constexpr int kLanes = fold_order::kDoubleLanes;
  constexpr int kLanesEach = kVectorBytes / sizeof(double);
  constexpr int kSums = kLanes / kLanesEach;
  constexpr int64_t kGroupBytes = kGroup * In::kBytes;
  const Encoding encoding = Encoding::nearest(format);
  const In in(encoding);
  double total = -0.0;
  for (int64_t at = 0; blocks > 0; --blocks) {
    Doubles sums[kSums];
    for (Doubles& sum : sums) sum = splat<double>(-0.0);
    const auto add = [&](int quarter, Floats a, Floats b) __attribute__((always_inline)) {
      const Widened x = widen(a);
      const Widened y = widen(b);
      Doubles* const pair = sums + 2 * quarter % kSums;
      pair[0] = hn::MulAdd(x.low, y.low, pair[0]);
      pair[1] = hn::MulAdd(x.high, y.high, pair[1]);
    };
    for (const int64_t end = at + kBlock * In::kBytes; at < end; at += kGroupBytes) {
      for (int64_t line = 0; line < kGroupBytes; line += 64) {
        prefetch_ahead(left + at + line);
        if (!kAreSquares) prefetch_ahead(right + at + line);
      }
      const Group a = in.upcast(left + at);
      const Group b = kAreSquares ? a : in.upcast(right + at);
      add(0, a.a, b.a);
      add(1, a.b, b.b);
      add(2, a.c, b.c);
      add(3, a.d, b.d);
    }
    alignas(64) double lanes[kLanes];
    for (int i = 0; i < kSums; ++i) store_vector(sums[i], lanes + i * kLanesEach, false);
    total += fold_lanes<Operator::kSum, kLanes>(lanes);
  }
  return total;
}

double sum_products(const Format& format, const void* left, const void* right, int64_t blocks) {
  return with_lanes(format, [&](auto lanes) {
    using In = typename decltype(lanes)::Type;
    const auto sum = left == right ? sum_products_as<In, true> : sum_products_as<In, false>;
    return sum(format, static_cast<const char*>(left), static_cast<const char*>(right), blocks);
  });
}

template <class Lanes>
int64_t combine_floats_as(const ElementwiseJob job, int64_t at, int64_t end) {
  const Lanes lanes(job.encoding);
  const auto read = [&](const void* input) __attribute__((always_inline)) {
    const char* codes = static_cast<const char*>(input) + at * Lanes::kBytes;
    for (int64_t line = 0; line < kGroup * Lanes::kBytes; line += 64) prefetch_ahead(codes + line);
    return lanes.upcast(codes);
  };
  for (; at + kGroup <= end; at += kGroup) {
    Group result = read(job.left);
    multiply(result, static_cast<float>(job.scale));
    if (job.right != nullptr) {
      const Group right = read(job.right);
      if (job.op == Operator::kSum) {
        accumulate(result, right);
      } else {
        result = {result.a * right.a, result.b * right.b, result.c * right.c, result.d * right.d};
      }
    }
    lanes.downcast(result, static_cast<char*>(job.output) + at * Lanes::kBytes,
                   job.first_index + at, false);
  }
  return at;
}

int64_t combine_floats(const ElementwiseJob& job, int64_t begin, int64_t end) {
  return with_lanes(job.encoding.format, [&](auto lanes) {
    return combine_floats_as<typename decltype(lanes)::Type>(job, begin, end);
  });
}
#endif

/// Calls `body(read)`, where `read(i)` is element `i` of bool or integer data.
template <class Body>
void with_integers(const Format& format, const void* input, const Body& body) {
  if (format.kind == Kind::kBool) {
    return body([=](int64_t i) { return load<uint8_t>(input, i) != 0; });
  }
  with_native_type(format, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (std::is_integral_v<T>) body([=](int64_t i) { return load<T>(input, i); });
  });
}

Int128 sum_integers(const Format& format, const void* input, int64_t count) {
  Int128 total = 0;
  with_integers(format, input, [&](auto read) {
    std::conditional_t<sizeof(read(0)) == 8, Int128, int64_t> sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += read(i);
    total = sum;
  });
  return total;
}

void widen_integers(const Format& format, const void* input, void* output, int64_t count) {
  with_integers(format, input, [=](auto read) {
    for (int64_t i = 0; i < count; ++i) store(output, i, static_cast<int64_t>(read(i)));
  });
}

// Four lanes are what every target has. Both versions add the same pairs.
#ifdef NARROWCAST_PORTABLE
float scan_floats(float* values, int64_t count, float start, Upcoming, Upcoming) {
  float total = -0.0F;
  for (float* eight = values; eight < values + count; eight += 8) {
    for (float* four = eight; four < eight + 8; four += 4) {
      for (int i = 3; i >= 1; --i) four[i] += four[i - 1];
      for (int i = 3; i >= 2; --i) four[i] += four[i - 2];
    }
    for (int i = 4; i < 8; ++i) eight[i] += eight[3];
    total += eight[7];
    for (int i = 0; i < 8; ++i) eight[i] += start;
    start = eight[7];
  }
  return total;
}
#else
float scan_floats(float* values, int64_t count, float start, Upcoming input, Upcoming output) {
  const hn::FixedTag<float, 4> four;
  const auto nothing = hn::Set(four, -0.0F);
  const auto scan_four = [&](const float* at) {
    auto sums = hn::LoadU(four, at);
    sums += hn::CombineShiftRightLanes<3>(four, sums, nothing);
    return sums + hn::CombineShiftRightLanes<2>(four, sums, nothing);
  };
  auto running = hn::Set(four, start);
  auto total = nothing;
  for (float* eight = values; eight < values + count; eight += 8) {
    input.prefetch(eight - values);
    output.prefetch(eight - values);
    const auto low = scan_four(eight);
    const auto high = scan_four(eight + 4) + hn::Broadcast<3>(low);
    hn::StoreU(low + running, four, eight);
    hn::StoreU(high + running, four, eight + 4);
    running += hn::Broadcast<3>(high);
    total += hn::Broadcast<3>(high);
  }
  return hn::GetLane(total);
}
#endif

uint64_t greatest_extremity(const KeyOrder& order, const void* codes, int64_t count) {
  uint64_t result = 0;
  with_word(order.bits(), [&result, order, codes, count](auto most) {
    for (int64_t i = 0; i < count; ++i) {
      most = greater(most, order.extremity(load<decltype(most)>(codes, i)));
    }
    result = most;
  });
  return result;
}

void stable_keys(const KeyOrder& order, const void* codes, void* keys, int64_t count) {
  with_word(order.bits(), [=](auto zero) {
    const KeyOrder local = order;  // Stores cannot alias it.
    for (int64_t i = 0; i < count; ++i) {
      store(keys, i, local.stable_key(load<decltype(zero)>(codes, i)));
    }
  });
}

}  // namespace

extern const TensorKernels tensor_table = {
    sum_floats,   fold_doubles,   dot,         sum_products,       combine_floats, dot_rows,
    sum_integers, widen_integers, scan_floats, greatest_extremity, stable_keys,
};

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
