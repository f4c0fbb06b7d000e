#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "cpu/target/lanes.h"
#include "cpu/target/walk.h"

/// `Kernels::sum`: one fused loop for each pair of widths.
namespace narrowcast::cpu::NARROWCAST_TARGET {

template <class In, class Out>
class Summer {
 public:
  explicit Summer(const SumJob& job) : job_(job), input_(Encoding::nearest(job.input)) {}

  void run(int64_t begin, int64_t end) const {
    // Streaming stores must be aligned, so the elements before the first boundary go apart.
    const auto misalignment =
        static_cast<int64_t>(-reinterpret_cast<uintptr_t>(output_at(begin)) % 64);
    const bool stream = job_.bypass_cache && misalignment % Out::kBytes == 0;
    const int64_t first = stream ? lesser(begin + misalignment / Out::kBytes, end) : begin;
    const int64_t last = end - (end - first) % kGroup;
    for (int64_t at = begin; at < first; at += kGroup) sum_part(at, lesser(kGroup, first - at));
    const Walk walk(first, last, stream && job_.input_count <= 2 && In::kBytes >= Out::kBytes);
    for (int64_t done = 0; done < last - first;) {
      int64_t until = last - first;
#ifndef NARROWCAST_PORTABLE
      if constexpr (In::kBytes == 1 && Out::kBytes == 1) {
        if (Float8Sum::serves(job_)) {
          done = Float8Sum::run_until_rare(job_, walk, done, until, stream);
          until = lesser(done + kGroup, until);
        }
      }
#endif
      sum_groups(walk, done, until, stream);
      done = until;
    }
    if (last < end) sum_part(last, end - last);
    if (stream) finish_streaming();
  }

 private:
  const char* input_at(int k, int64_t at) const {
    return static_cast<const char*>(job_.inputs[k]) + at * In::kBytes;
  }

  char* output_at(int64_t at) const { return static_cast<char*>(job_.output) + at * Out::kBytes; }

  [[gnu::always_inline]] static Group fetch(const In& in, const char* codes) {
    for (int line = 0; line < kGroup * In::kBytes; line += 64) prefetch_ahead(codes + line);
    return in.upcast(codes);
  }

  void sum_groups(const Walk walk, int64_t begin, int64_t end, bool stream) const {
    // Locals stay in registers; the job's fields would be read again after each store.
    const In in(input_);
    const Out out(job_.encoding);
    const int count = job_.input_count;
    const int divisor = job_.divisor;
    const int64_t first_index = job_.first_index;
    const char* first = input_at(0, 0);
    char* output = output_at(0);
    for (int64_t steps = begin; steps < end; steps += kGroup) {
      const int64_t at = walk.at(steps);
      Group sum = fetch(in, first + at * In::kBytes);
      for (int k = 1; k < count; ++k) accumulate(sum, fetch(in, input_at(k, at)));
      if (divisor != 1) divide(sum, static_cast<float>(divisor));
      out.downcast(sum, output + at * Out::kBytes, first_index + at, stream);
    }
  }

  /// At most a group, by way of a padded copy.
  void sum_part(int64_t at, int64_t size) const {
    const In in(input_);
    alignas(64) char padded[kGroup * 4];
    memset(padded, 0, kGroup * In::kBytes);
    const auto term = [&](int k) {
      memcpy(padded, input_at(k, at), size * In::kBytes);
      return in.upcast(padded);
    };
    Group sum = term(0);
    for (int k = 1; k < job_.input_count; ++k) accumulate(sum, term(k));
    if (job_.divisor != 1) divide(sum, static_cast<float>(job_.divisor));
    Out(job_.encoding).downcast(sum, padded, job_.first_index + at, false);
    memcpy(output_at(at), padded, size * Out::kBytes);
  }

  const SumJob& job_;
  const Encoding input_;
};

template <class In>
void sum_from(const SumJob& job, int64_t begin, int64_t end) {
  switch (job.encoding.format.id) {
    case NCAST_FLOAT32:
      return Summer<In, Float32Lanes>(job).run(begin, end);
    case NCAST_FLOAT16:
      return Summer<In, Float16Lanes>(job).run(begin, end);
    case NCAST_BFLOAT16:
      return Summer<In, Bfloat16Lanes>(job).run(begin, end);
    default:
      return Summer<In, Float8Lanes>(job).run(begin, end);
  }
}

inline void sum(const SumJob& job, int64_t begin, int64_t end) {
  switch (job.input.id) {
    case NCAST_FLOAT32:
      return sum_from<Float32Lanes>(job, begin, end);
    case NCAST_FLOAT16:
      return sum_from<Float16Lanes>(job, begin, end);
    case NCAST_BFLOAT16:
      return sum_from<Bfloat16Lanes>(job, begin, end);
    default:
      return sum_from<Float8Lanes>(job, begin, end);
  }
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
