#include <algorithm>
#include <utility>
#include <vector>

#include "backend/folds.h"
#include "cpu/convert.h"
#include "cpu/tensor_kernels.h"
#include "cpu/tensors.h"
#include "cpu/threads.h"

// A block starts from the total of the chunks before its own and of the blocks before it there.
// Those totals do not depend on where a scan starts, so threads can find them in a pass of their
// own, and give the bits that one thread gives in one pass.
namespace narrowcast::cpu {
namespace {

constexpr int64_t kChunk = 1 << 17;
constexpr int64_t kScanBlock = 2048;

template <class T>
constexpr const Format& kFormatOf = kFormats[std::is_same_v<T, float>     ? NCAST_FLOAT32
                                             : std::is_same_v<T, double>  ? NCAST_FLOAT64
                                             : std::is_same_v<T, int64_t> ? NCAST_INT64
                                                                          : NCAST_UINT64];

/// Scans blocks in `T`. Totals of float32 blocks are float64, so that long sums keep growing.
template <class T>
class Scanner {
 public:
  using Total = std::conditional_t<std::is_same_v<T, float>, double, T>;

  explicit Scanner(const ScanJob& job) : job_(job), op_(job.plan.op) {}

  void run(const Execution& execution) const {
    const int64_t chunks = divide_up(job_.count, kChunk);
    auto before = scan_identity<Total>(op_, job_.exclusive);
    constexpr int64_t kThreadsThatRepayTwoPasses = 3;
    if (!execution.may_use_threads ||
        lesser<int64_t>(thread_count(), chunks) < kThreadsThatRepayTwoPasses) {
      for (int64_t chunk = 0; chunk < chunks; ++chunk) {
        before = combine(op_, before, scan_chunk(chunk, before, true));
      }
      return;
    }
    std::vector<Total> totals(chunks);
    const auto scan_all = [&](bool writes) {
      run_tasks(chunks, [&](int64_t chunk) {
        const FloatEnvironment environment;
        totals[chunk] = scan_chunk(chunk, totals[chunk], writes);
      });
    };
    scan_all(false);
    for (Total& total : totals) total = std::exchange(before, combine(op_, before, total));
    scan_all(true);
  }

 private:
  /// Returns the chunk's own total.
  Total scan_chunk(int64_t chunk, Total before, bool writes) const {
    constexpr int kLead = 64 / sizeof(T);
    alignas(64) T buffer[kLead + kScanBlock];
    T* values = buffer + kLead;
    const Encoding& encoding = job_.plan.output;
    auto total = scan_identity<Total>(op_, false);
    const int64_t end = lesser(job_.count, (chunk + 1) * kChunk);
    for (int64_t at = chunk * kChunk; at < end; at += kScanBlock) {
      const int64_t count = lesser(kScanBlock, end - at);
      fetch(at, count, values);
      values[-1] = static_cast<T>(combine(op_, before, total));
      total = combine<Total>(op_, total, scan_block(at, count, values, values[-1]));
      if (!writes) continue;
      convert(kernels_, kFormatOf<T>, job_.exclusive ? values - 1 : values, encoding,
              element_at(encoding.format, job_.output, at), count, job_.first_index + at);
    }
    return total;
  }

  void fetch(int64_t at, int64_t count, T* values) const {
    const Format& format = job_.plan.input;
    const void* input = element_at(format, job_.input, at);
    if constexpr (std::is_integral_v<T>) {
      loops_.widen_integers(format, input, values, count);
    } else {
      convert(kernels_, format, input, Encoding::nearest(kFormatOf<T>), values, count);
    }
  }

  /// Returns the block's own total.
  T scan_block([[maybe_unused]] int64_t at, int64_t count, T* values, T running) const {
    if constexpr (std::is_same_v<T, float>) {
      const int64_t padded = divide_up(count, 8) * 8;
      std::fill(values + count, values + padded, -0.0F);
      const Format& from = job_.plan.input;
      const Format& to = job_.plan.output.format;
      return loops_.scan_floats(values, padded, running,
                                {element_at(from, job_.input, at + count), from.bytes_for(1)},
                                {element_at(to, job_.output, at), to.bytes_for(1)});
    } else {
      T total = scan_identity<T>(op_, false);
      with_operator<double>(op_, [&](auto constant) {
        T own = total;
        T so_far = running;
        for (int64_t i = 0; i < count; ++i) {
          own = combine<constant.value>(own, values[i]);
          values[i] = so_far = combine<constant.value>(so_far, values[i]);
        }
        total = own;
      });
      return total;
    }
  }

  const ScanJob& job_;
  Operator op_;
  const Kernels& kernels_ = kernels();
  const TensorKernels& loops_ = tensor_kernels();
};

}  // namespace

void CpuTensors::scan(const ScanJob& job, const Execution& execution) {
  const FloatEnvironment environment;
  if (job.plan.method == FoldMethod::kFloat32) return Scanner<float>(job).run(execution);
  if (job.plan.method == FoldMethod::kFloat64) return Scanner<double>(job).run(execution);
  if (job.plan.accumulator.id == NCAST_INT64) return Scanner<int64_t>(job).run(execution);
  Scanner<uint64_t>(job).run(execution);
}

}  // namespace narrowcast::cpu
