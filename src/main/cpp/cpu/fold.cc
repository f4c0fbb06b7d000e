#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/fold_order.h"
#include "backend/folds.h"
#include "cpu/convert.h"
#include "cpu/float128.h"
#include "cpu/tensor_kernels.h"
#include "cpu/tensors.h"
#include "cpu/threads.h"

// Threads take whole chunks of `backend/fold_order.h`, so the bits depend on the values alone.
namespace narrowcast::cpu {
namespace {

using fold_order::kChunk;
using fold_order::kFloatBlock;
static_assert(kBlock == fold_order::kDoubleBlock);

constexpr const Format& kFloat32 = kFormats[NCAST_FLOAT32];
constexpr const Format& kFloat64 = kFormats[NCAST_FLOAT64];

/// A sum in float128 or float80.
template <class T>
struct ExtendedFold {
  T value;

  static ExtendedFold start(const FoldPlan&) { return {-T{0}}; }

  void merge(const FoldPlan&, const ExtendedFold& other) { value += other.value; }

  void finish(const FoldJob& job, const FoldTarget& target) {
    if (target.count == 0) value = 0;
    if (job.plan.op == Operator::kAvg) value /= static_cast<T>(target.count);
    folds_detail::write(job, target, load_exact(job.plan.accumulator, &value, 0));
  }
};

/// Folds chunks of one part of the input.
class ChunkFolder {
 public:
  ChunkFolder(const FoldJob& job, int part) : job_(job), plan_(job.plan), part_(part) {}

  template <class Fold>
  Fold fold(int64_t begin, int64_t end) const {
    Fold state = Fold::start(plan_);
    add(state, begin, end);
    return state;
  }

 private:
  template <class Body>
  static void in_blocks(int64_t begin, int64_t end, int64_t size, const Body& body) {
    for (int64_t at = begin; at < end; at += size) {
      body(at, static_cast<int>(lesser(size, end - at)));
    }
  }

  const void* input_at(int64_t at) const {
    return element_at(plan_.input, job_.input, at * plan_.parts);
  }

  /// Converts up to `kBlock` elements. `values` has room for both their parts.
  template <class T>
  void fetch(const Format& wide, int64_t at, int count, T* values) const {
    convert(kernels_, plan_.input, input_at(at), Encoding::nearest(wide), values,
            int64_t{count} * plan_.parts);
    if (plan_.parts == 1) return;
    for (int i = 0; i < count; ++i) values[i] = values[2 * i + part_];
  }

  void add(RealFold& state, int64_t begin, int64_t end) const {
    if (plan_.method == FoldMethod::kDot) return add_products(state, begin, end);
    if (plan_.method == FoldMethod::kFloat64) return add_in_float64(state, begin, end);
    in_blocks(begin, end, kFloatBlock, [&](int64_t at, int count) {
      RealFold block{loops_.sum_floats(plan_.input, input_at(at), count)};
      if (!std::isfinite(block.value)) {
        block = RealFold::start(plan_);
        add_in_float64(block, at, at + count);
      }
      state.merge(plan_, block);
    });
  }

  void add_in_float64(RealFold& state, int64_t begin, int64_t end) const {
    in_blocks(begin, end, kBlock, [&](int64_t at, int count) {
      alignas(64) double values[2 * kBlock];
      fetch(kFloat64, at, count, values);
      state.merge(plan_, {loops_.fold_doubles(plan_.op, values, count)});
    });
  }

  /// Returns the sum of the products in the whole blocks that need no buffer, and moves `begin`
  /// past them.
  double take_products_in_place(int64_t& begin, int64_t end) const {
    if (loops_.sum_products == nullptr || !has_vector_path(plan_.input) ||
        plan_.right.id != plan_.input.id) {
      return -0.0;
    }
    const int64_t blocks = (end - begin) / kBlock;
    const int64_t at = std::exchange(begin, begin + blocks * kBlock);
    return loops_.sum_products(plan_.input, input_at(at), element_at(plan_.right, job_.right, at),
                               blocks);
  }

  void add_products(RealFold& state, int64_t begin, int64_t end) const {
    state.value = take_products_in_place(begin, end);
    const Format& wide =
        has_vector_path(plan_.input) && has_vector_path(plan_.right) ? kFloat32 : kFloat64;
    in_blocks(begin, end, kBlock, [&](int64_t at, int count) {
      alignas(64) double left[kBlock];
      alignas(64) double right[kBlock];
      fetch(wide, at, count, left);
      convert(kernels_, plan_.right, element_at(plan_.right, job_.right, at),
              Encoding::nearest(wide), right, count);
      state.value += loops_.dot(wide, left, right, count);
    });
  }

  void add(NormFold& state, int64_t begin, int64_t end) const {
    state.ordinary += take_products_in_place(begin, end);
    in_blocks(begin, end, kBlock, [&](int64_t at, int count) {
      alignas(64) double values[kBlock];
      fetch(kFloat64, at, count, values);
      const auto squares_at = [&](double scale) {
        for (int i = 0; scale != 1 && i < count; ++i) values[i] *= scale;
        return loops_.dot(kFloat64, values, values, count);
      };
      // No square of a float32 needs scaling.
      state.merge(plan_, has_vector_path(plan_.input) ? NormFold{0, squares_at(1), 0}
                                                      : NormFold::of(squares_at));
    });
  }

  void add(IntegerFold& state, int64_t begin, int64_t end) const {
    if (plan_.op != Operator::kProd) {
      return state.merge(plan_, {loops_.sum_integers(plan_.input, input_at(begin), end - begin)});
    }
    in_blocks(begin, end, kBlock, [&](int64_t at, int count) {
      uint64_t values[kBlock];
      loops_.widen_integers(plan_.input, input_at(at), values, count);
      uint64_t product = 1;
      for (int i = 0; i < count; ++i) product *= values[i];
      state.merge(plan_, {product});
    });
  }

  void add(ExactFold& state, int64_t begin, int64_t end) const {
    in_blocks(begin, end, kBlock, [&](int64_t at, int count) {
      alignas(64) double values[2 * kBlock];
      fetch(kFloat64, at, count, values);
      state.add(values, count);
    });
  }

  /// Finds the first block that holds the winner, and only then looks for it inside.
  void add(ExtremeFold& state, int64_t begin, int64_t end) const {
    in_blocks(begin, end, kFloatBlock, [&](int64_t at, int count) {
      state.merge(plan_, {loops_.greatest_extremity(plan_.order, input_at(at), count), at});
    });
    const auto extremity_at = [&](int64_t i) {
      return plan_.order.extremity(static_cast<uint64_t>(load_bits(plan_.input, job_.input, i)));
    };
    while (state.index + 1 < end && extremity_at(state.index) != state.extremity) ++state.index;
  }

  template <class T>
  void add(ExtendedFold<T>& state, int64_t begin, int64_t end) const {
    in_blocks(begin, end, kBlock, [&](int64_t at, int count) {
      T values[2 * kBlock];
      fetch(plan_.accumulator, at, count, values);
      for (int i = 1; i < count; ++i) values[0] += values[i];
      state.value += values[0];
    });
  }

  const FoldJob& job_;
  const FoldPlan& plan_;
  int part_;
  const Kernels& kernels_ = kernels();
  const TensorKernels& loops_ = tensor_kernels();
};

/// Threads share the short segments, and then the chunks of each long one.
template <class Fold>
void fold_part(const FoldJob& job, int part, const Execution& execution) {
  const Segments& segments = job.segments;
  const ChunkFolder folder(job, part);
  const int64_t element_bytes = job.plan.input.bytes_for(job.plan.parts);
  const auto target_of = [&](int64_t segment) {
    const int64_t begin = segments.begin(segment);
    return FoldTarget{segment * job.plan.parts + part, begin, segments.end(segment) - begin};
  };
  constexpr int64_t kCostOfSegment = 256;  // In bytes read.
  const int64_t usual_bytes = segments.last_end / segments.count * element_bytes + kCostOfSegment;
  for_each_range(segments.count, usual_bytes, 1, execution, [&](int64_t first, int64_t last) {
    for (int64_t segment = first; segment < last; ++segment) {
      const FoldTarget target = target_of(segment);
      if (target.count > kChunk) continue;
      folder.fold<Fold>(target.begin, target.begin + target.count).finish(job, target);
    }
  });
  for (int64_t segment = 0; segments.longest > kChunk && segment < segments.count; ++segment) {
    const FoldTarget target = target_of(segment);
    if (target.count <= kChunk) continue;
    std::vector<Fold> chunks(divide_up(target.count, kChunk));
    for_each_range(target.count, element_bytes, kChunk, execution, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; at += kChunk) {
        chunks[at / kChunk] =
            folder.fold<Fold>(target.begin + at, target.begin + lesser(at + kChunk, end));
      }
    });
    for (size_t i = 1; i < chunks.size(); ++i) chunks[0].merge(job.plan, chunks[i]);
    chunks[0].finish(job, target);
  }
}

template <class Fold>
void fold_as(const FoldJob& job, const Execution& execution) {
  for (int part = 0; part < job.plan.parts; ++part) fold_part<Fold>(job, part, execution);
}

/// Converts many rows and their sums at once, since setting up for each would outlast its sum.
void sum_short_rows(const FoldJob& job, const Execution& execution) {
  const Kernels& table = kernels();
  const FoldPlan& plan = job.plan;
  const int64_t length = job.segments.longest;
  const int64_t batch = 2 * kBlock / length;
  const double divisor = plan.op == Operator::kAvg ? static_cast<double>(length) : 1;
  for_each_range(job.segments.count, plan.input.bytes_for(length), batch, execution,
                 [&](int64_t first, int64_t last) {
                   alignas(64) double values[2 * kBlock];
                   alignas(64) double sums[2 * kBlock];
                   for (int64_t row = first; row < last; row += batch) {
                     const int64_t rows = lesser(batch, last - row);
                     convert(table, plan.input, element_at(plan.input, job.input, row * length),
                             Encoding::nearest(kFloat64), values, rows * length);
                     for (int64_t r = 0; r < rows; ++r) {
                       const double* begin = values + r * length;
                       sums[r] = std::accumulate(begin + 1, begin + length, *begin) / divisor;
                     }
                     convert(table, kFloat64, sums, plan.output,
                             element_at(plan.output.format, job.output, row), rows,
                             job.first_index + row);
                   }
                 });
}

void sum_by_code(const FoldJob& job, const Execution& execution) {
  const Format& format = job.plan.input;
  const auto totals = count_codes(format.bits, job.input, job.segments.longest, execution);
  const NarrowCodec codec(format);
  ExactFold state;
  for (uint32_t code = 0; code < totals.size(); ++code) {
    state.sum.add(codec.decode(code), totals[code]);
  }
  state.finish(job, {0, 0, job.segments.longest});
}

}  // namespace

void CpuTensors::fold(const FoldJob& job, const Execution& execution) {
  const FloatEnvironment environment;
  switch (job.plan.method) {
    case FoldMethod::kIntegers:
      return fold_as<IntegerFold>(job, execution);
    case FoldMethod::kExact:
      return sums_by_code(job) ? sum_by_code(job, execution) : fold_as<ExactFold>(job, execution);
    case FoldMethod::kExtreme:
    case FoldMethod::kLocation:
      return fold_as<ExtremeFold>(job, execution);
    case FoldMethod::kNorm:
      return fold_as<NormFold>(job, execution);
    case FoldMethod::kExtended:
      if (job.plan.accumulator.id == NCAST_FLOAT80) {
        return fold_as<ExtendedFold<long double>>(job, execution);
      }
      return fold_as<ExtendedFold<Float128>>(job, execution);
    default:
      if (fold_order::is_sum_of_short_rows(job)) return sum_short_rows(job, execution);
      return fold_as<RealFold>(job, execution);
  }
}

}  // namespace narrowcast::cpu
