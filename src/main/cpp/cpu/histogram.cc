#include <cstring>

#include "cpu/kernels.h"
#include "cpu/scratch.h"
#include "cpu/shares.h"
#include "cpu/tensors.h"

namespace narrowcast::cpu {
namespace {

constexpr int64_t kFewestInShare = 1 << 19;

/// Neighbours count in different tables, so that equal ones do not wait for each other.
template <class Code, int kTables>
std::vector<int64_t> count_codes_as(const void* codes, int64_t count, const Execution& execution) {
  constexpr int kBits = 8 * sizeof(Code);
  constexpr int64_t kCodes = int64_t{1} << kBits;
  constexpr int64_t kStride = kCodes + 272;  // Keeps one code's counters in different cache sets.
  constexpr int64_t kInWord = 64 / kBits;
  constexpr int64_t kInLine = 8 * kInWord;
  const Shares shares(count, kFewestInShare, execution);
  const Scratch<uint32_t> tables(shares.count() * kTables * kStride);
  shares.run([&](int64_t share, int64_t begin, int64_t end) {
    uint32_t* table = &tables[share * kTables * kStride];
    const char* line = static_cast<const char*>(codes) + begin * sizeof(Code);
    int64_t left = end - begin;
    for (; left >= kInLine; left -= kInLine, line += 64) {
      prefetch_ahead(line);
#pragma GCC unroll 8
      for (int w = 0; w < 8; ++w) {
        const auto word = load<uint64_t>(line, w);
#pragma GCC unroll 8
        for (int i = 0; i < kInWord; ++i) {
          ++table[i % kTables * kStride + static_cast<Code>(word >> (i * kBits))];
        }
      }
    }
    for (int64_t i = 0; i < left; ++i) ++table[load<Code>(line, i)];
  });
  std::vector<int64_t> totals(kCodes);
  for (int64_t table = 0; table < shares.count() * kTables; ++table) {
    for (int64_t code = 0; code < kCodes; ++code) totals[code] += tables[table * kStride + code];
  }
  return totals;
}

void add_to_bin(const HistogramJob& job, int64_t bin, int64_t more) {
  store(job.counts, bin, load<int64_t>(job.counts, bin) + more);
}

void count_by_code(const HistogramJob& job, const Execution& execution) {
  const auto totals = count_codes(job.bins.order.bits(), job.samples, job.count, execution);
  for (size_t code = 0; code < totals.size(); ++code) {
    if (totals[code] == 0) continue;
    const int32_t bin = job.bins.find(static_cast<uint16_t>(code));
    if (bin != Bins::kOutside) add_to_bin(job, bin, totals[code]);
  }
}

template <class Code>
void count_by_sample(const HistogramJob& job, const Execution& execution) {
  // The slot before a table takes the samples outside, and keeps the tables a cache line apart.
  const int64_t stride = job.bins.count + 16;
  const Shares shares(job.count, greater(kFewestInShare / 8, stride), execution);
  const Scratch<uint32_t> tables(shares.count() * stride);
  shares.run([&](int64_t share, int64_t begin, int64_t end) {
    const Bins bins = job.bins;
    uint32_t* table = &tables[share * stride - Bins::kOutside];
    for (int64_t i = begin; i < end; ++i) ++table[bins.find(load<Code>(job.samples, i))];
  });
  for (int64_t share = 0; share < shares.count(); ++share) {
    const uint32_t* table = &tables[share * stride - Bins::kOutside];
    for (int64_t bin = 0; bin < job.bins.count; ++bin) add_to_bin(job, bin, table[bin]);
  }
}

}  // namespace

std::vector<int64_t> count_codes(int bits, const void* codes, int64_t count,
                                 const Execution& execution) {
  return bits == 8 ? count_codes_as<uint8_t, 8>(codes, count, execution)
                   : count_codes_as<uint16_t, 2>(codes, count, execution);
}

void CpuTensors::histogram(const HistogramJob& job, const Execution& execution) {
  std::memset(job.counts, 0, job.bins.count * sizeof(int64_t));
  const int bits = job.bins.order.bits();
  if (repays_counting_codes(bits, job.count)) return count_by_code(job, execution);
  with_word(bits, [&](auto zero) { count_by_sample<decltype(zero)>(job, execution); });
}

}  // namespace narrowcast::cpu
