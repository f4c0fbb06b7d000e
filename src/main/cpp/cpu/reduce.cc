#include "cpu/reduce.h"

#include <algorithm>
#include <cstring>

#include "backend/element.h"
#include "cpu/convert.h"
#include "cpu/float128.h"
#include "cpu/threads.h"
#include "format/native.h"

namespace narrowcast::cpu {
namespace {

constexpr const Format& kFloat32 = kFormats[NCAST_FLOAT32];
constexpr const Format& kFloat64 = kFormats[NCAST_FLOAT64];

/// Room for `kBlock` values of any real format.
struct alignas(64) WideBuffer {
  char bytes[kBlock * 16];
};

/// Calls `body(T{})` with the C++ type of a float of 32 bits or more.
template <class Body>
void with_wide_float(const Format& format, const Body& body) {
  if (format.id == NCAST_FLOAT32) return body(float{});
  if (format.id == NCAST_FLOAT64) return body(double{});
  if (format.id == NCAST_FLOAT128) return body(Float128{});
  body(0.0L);
}

template <class T>
void multiply_complex(const void* left, const void* right, void* output, int64_t count) {
  for (int64_t i = 0; i < count; i += 2) {
    const T a = load<T>(left, i);
    const T b = load<T>(left, i + 1);
    const T c = load<T>(right, i);
    const T d = load<T>(right, i + 1);
    store<T>(output, i, a * c - b * d);
    store<T>(output, i + 1, a * d + b * c);
  }
}

/// Reduces through wide buffers, a block at a time. Positions count real values, not pairs.
class BlockReducer {
 public:
  BlockReducer(const Kernels& kernels, const ReducePlan& plan, const void* const* inputs,
               void* output, int64_t first_index)
      : kernels_(kernels),
        plan_(plan),
        inputs_(inputs),
        output_(output),
        first_index_(first_index) {}

  void run(int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; at += kBlock) {
      const int64_t count = lesser(kBlock, end - at);
      if (plan_.method == Method::kExactFloats) {
        sum_exactly(at, count);
      } else {
        fold(at, count);
      }
    }
  }

 private:
  /// Returns a block of input `k` in `format`: where it lies, or converted into `buffer`.
  const void* fetch(int k, const Format& format, int64_t at, int64_t count,
                    WideBuffer& buffer) const {
    const void* block = element_at(plan_.input, inputs_[k], at);
    if (plan_.input.id == format.id) return block;
    convert(kernels_, plan_.input, block, Encoding::nearest(format), &buffer, count);
    return &buffer;
  }

  void write(const Format& format, const void* results, int64_t at, int64_t count) const {
    convert(kernels_, format, results, plan_.output, element_at(plan_.output.format, output_, at),
            count, first_index_ + at);
  }

  void fold(int64_t at, int64_t count) {
    const bool rounds = plan_.method == Method::kRoundEachStep;
    const Format& format = rounds ? kFloat32 : plan_.accumulator.format;
    const void* result = fetch(0, format, at, count, result_);
    for (int k = 1; k < plan_.input_count; ++k) {
      combine_blocks(format, result, fetch(k, format, at, count, term_), count);
      result = &result_;
      if (rounds) kernels_.round(plan_.accumulator, reinterpret_cast<float*>(&result_), count);
    }
    if (plan_.divisor() != 1) divide(format, count);
    write(format, result, at, count);
  }

  void combine_blocks(const Format& format, const void* a, const void* b, int64_t count) {
    if (is_native(format) && !plan_.is_complex_product()) {
      return kernels_.combine(format, plan_.op, a, b, &result_, count);
    }
    with_wide_float(format, [&](auto zero) {
      using T = decltype(zero);
      if (plan_.is_complex_product()) return multiply_complex<T>(a, b, &result_, count);
      for (int64_t i = 0; i < count; ++i) {
        store(&result_, i, combine(plan_.op, load<T>(a, i), load<T>(b, i)));
      }
    });
  }

  void divide(const Format& format, int64_t count) {
    const auto divide_as = [&](auto zero) {
      using T = decltype(zero);
      const auto divisor = static_cast<T>(plan_.divisor());
      for (int64_t i = 0; i < count; ++i) store<T>(&result_, i, load<T>(&result_, i) / divisor);
    };
    if (format.is_integer()) return divide_as(int64_t{});
    with_wide_float(format, divide_as);
  }

  void sum_exactly(int64_t at, int64_t count) {
    CompensatedBlock block;
    for (int k = 0; k < plan_.input_count; ++k) {
      const bool is_last = k + 1 == plan_.input_count;
      const void* next =
          element_at(plan_.input, inputs_[is_last ? 0 : k + 1], at + (is_last ? count : 0));
      kernels_.add_compensated(fetch(k, kFloat64, at, count, term_), k == 0, next, block, count);
    }
    if (!kernels_.finish_compensated(block, plan_.divisor(), plan_.narrowing(), count)) {
      return write(kFloat64, block.sums, at, count);
    }
    // Staged, since the output may be an input that the long way reads again.
    convert(kernels_, kFloat64, block.sums, plan_.output, &term_, count, first_index_ + at);
    for (int64_t i = 0; i < count; ++i) {
      if (block.sums[i] == block.sums[i]) continue;
      store_long_sum(plan_, inputs_, at + i, &term_, i, first_index_ + at + i);
    }
    const Format& target = plan_.output.format;
    std::memcpy(element_at(target, output_, at), &term_, target.bytes_for(count));
  }

  const Kernels& kernels_;
  const ReducePlan& plan_;
  const void* const* inputs_;
  void* output_;
  int64_t first_index_;
  WideBuffer result_;
  WideBuffer term_;
};

/// Whether it is a sum for `SumJob::step`: what a narrow float's own type gives.
bool is_narrow_sum(const ReducePlan& plan) {
  const Encoding& step = plan.accumulator;
  return plan.runs_in_float32() && plan.method == Method::kRoundEachStep &&
         plan.op == Operator::kSum && plan.output.format.id == plan.input.id &&
         step.rounding == Rounding::kNearestEven &&
         step.overflow == Encoding::nearest(step.format).overflow;
}

bool goes_by_element(const ReducePlan& plan) {
  return plan.method == Method::kRoundFromExact || plan.method == Method::kExactIntegers ||
         plan.method == Method::kIntegerRatio;
}

}  // namespace

void store_true_code(const SumJob& job, int64_t i, void* code) {
  const ReducePlan plan{job.input,
                        Encoding::nearest(kFloat64),
                        job.encoding,
                        job.divisor == 1 ? Operator::kSum : Operator::kAvg,
                        Method::kExactFloats,
                        1,
                        job.input_count};
  store_true_sum(plan, job.inputs, i, code, 0, job.first_index + i);
}

void reduce(const ReducePlan& plan, const void* const* inputs, void* output, int64_t count,
            const Execution& execution) {
  const Kernels& table = kernels();
  const int64_t output_bytes = plan.output.format.bytes_for(plan.parts);
  const int64_t unit_bytes = plan.input.bytes_for(plan.parts) * plan.input_count + output_bytes;
  // A line that was just read is in the cache already, and streaming over it would evict it.
  const bool in_place = std::count(inputs, inputs + plan.input_count, output) != 0;
  const bool bypass = !in_place && bypasses_cache(execution, count, output_bytes);
  const int64_t first_part = execution.first_index * plan.parts;
  for_each_range(count, unit_bytes, kBlock, execution, [&](int64_t begin, int64_t end) {
    SumJob job{plan.input,     plan.output, inputs,     plan.input_count,
               plan.divisor(), output,      first_part, bypass};
    if (plan.is_wide_sum() || is_narrow_sum(plan)) {
      if (!plan.is_wide_sum()) job.step = &plan.accumulator.format;
      table.sum(job, begin * plan.parts, end * plan.parts);
    } else if (plan.is_bounded_sum() && table.sum_exactly != nullptr) {
      table.sum_exactly(job, begin * plan.parts, end * plan.parts);
    } else if (goes_by_element(plan)) {
      for (int64_t i = begin; i < end; ++i) {
        reduce_element(plan, inputs, output, i, execution.first_index);
      }
    } else {
      BlockReducer(table, plan, inputs, output, first_part)
          .run(begin * plan.parts, end * plan.parts);
    }
  });
}

}  // namespace narrowcast::cpu
