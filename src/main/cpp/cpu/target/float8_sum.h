#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "cpu/target/simd_lanes.h"
#include "cpu/target/walk.h"

namespace narrowcast::cpu::NARROWCAST_TARGET {

/// The wide sum or average of 8-bit floats into 8-bit floats, with no conversion of the inputs.
///
/// A code's fields, shifted into float32's, read as its value times a fixed power of two,
/// subnormals included. Intel's CPUs add subnormals at full speed but take a hundred cycles to
/// produce one, so the sum starts from a large bias, whose step is the format's smallest value. Its
/// bits then count those steps exactly, which for these formats float32 would do too. Each of four
/// accumulators takes one byte of every 32-bit lane.
class Float8Sum {
 public:
  static bool serves(const SumJob& job) {
    const int span = job.input.max_exponent() + 1 - job.input.min_exponent();
    return span <= kLongestSpan && job.input_count > 1 && job.input_count <= 1 << (24 - span) &&
           job.encoding.rounds_to_nearest();
  }

  /// Sums whole groups of the walk, and returns where it stopped: at `end`, or at a group with a
  /// rare value.
  static int64_t run_until_rare(const SumJob& job, const Walk& walk, int64_t begin, int64_t end,
                                bool stream) {
    const bool only_rounds = job.divisor == 1 && job.input.id == job.encoding.format.id &&
                             job.encoding.rounding == Rounding::kNearestEven &&
                             !job.encoding.overflows_to_nan();
    return only_rounds ? run<true>(job, walk, begin, end, stream)
                       : run<false>(job, walk, begin, end, stream);
  }

 private:
  /// The bias leaves 22 bits each way: this many values of so many bits.
  static constexpr int kBatch = 16;
  static constexpr int kLongestSpan = 18;

  /// Sums, as whole numbers of the format's smallest value.
  struct Steps {
    Words a, b, c, d;
  };

  template <bool kOnlyRounds>
  static int64_t run(const SumJob& job, const Walk walk, int64_t begin, int64_t end, bool stream) {
    const NarrowCodec codec(job.input);
    const NarrowCodec target(job.encoding);
    const Float8Lanes out(job.encoding);
    const float step = float_of(power_of_two_bits(job.input.min_exponent()));
    const void* const* inputs = job.inputs;
    const int count = job.input_count;
    const int divisor = job.divisor;
    char* output = static_cast<char*>(job.output);
    for (int64_t done = begin; done < end; done += kGroup) {
      const int64_t at = walk.at(done);
      SpecialCodes specials(load_vector(static_cast<const char*>(inputs[0]) + at));
      Steps steps = sum_batch(codec, inputs, lesser(count, +kBatch), at, specials);
      for (int first = kBatch; HWY_UNLIKELY(first < count); first += kBatch) {
        const Steps more =
            sum_batch(codec, inputs + first, lesser(count - first, +kBatch), at, specials);
        steps = {steps.a + more.a, steps.b + more.b, steps.c + more.c, steps.d + more.d};
      }
      if (HWY_UNLIKELY(specials.found(codec))) return done;
      const Bytes zeros = out.minus_zero_where(specials.all_minus_zero());
      Bytes codes;
      if constexpr (kOnlyRounds) {
        codes = encode_steps(target, steps);
      } else {
        Group sum{to_float(steps.a), to_float(steps.b), to_float(steps.c), to_float(steps.d)};
        divide(sum, static_cast<float>(divisor) / step);
        if (HWY_UNLIKELY(!out.takes_finite(sum))) return done;
        codes = out.encode(sum);
      }
      store_vector(interleave_bytes(codes) | zeros, output + at, stream);
    }
    return end;
  }

  HWY_INLINE static Steps sum_batch(const NarrowCodec& codec, const void* const* inputs, int count,
                                    int64_t at, SpecialCodes& specials) {
    const Words bias =
        splat<int32_t>((codec.shift + 1) << kFractionBits | 1 << (kFractionBits - 1));
    Group sum{as<float>(bias), as<float>(bias), as<float>(bias), as<float>(bias)};
    const void* const* const last = inputs + count;
    do {
      const char* codes = static_cast<const char*>(*inputs) + at;
      prefetch_ahead(codes);
      specials.add(load_vector(codes));
      accumulate(sum, spread(codec, load_vector(codes)));
    } while (++inputs != last);
    return {as<int32_t>(sum.a) - bias, as<int32_t>(sum.b) - bias, as<int32_t>(sum.c) - bias,
            as<int32_t>(sum.d) - bias};
  }

  HWY_INLINE static Floats to_float(Words steps) { return hn::ConvertTo(Tag<float>(), steps); }

  /// The nearest codes, in the order of `pack_bytes`. A subnormal code is its count of steps.
  HWY_INLINE static Bytes encode_steps(const NarrowCodec& codec, const Steps& steps) {
    const int fraction_bits = kFractionBits - codec.shift;
    const auto fields = [&](Words whole) {
      // Adding a multiple of itself, and taking that away again, rounds a value to fewer bits.
      const Floats value = to_float(hn::Abs(whole));
      const Floats factor = as<float>(splat<uint32_t>(power_of_two_bits(codec.shift)));
      const Floats rounded = hn::NegMulAdd(value, factor, hn::MulAdd(value, factor, value));
      return as<int32_t>(rounded) >> splat<int32_t>(codec.shift);
    };
    const Shorts origin = splat<int16_t>((126 + fraction_bits) << fraction_bits);
    const auto normal =
        as<int8_t>(pack_bytes(pack_shorts(fields(steps.a), fields(steps.b)) - origin,
                              pack_shorts(fields(steps.c), fields(steps.d)) - origin));
    const Bytes small = pack_bytes(pack_shorts(steps.a, steps.b), pack_shorts(steps.c, steps.d));
    const Bytes subnormal =
        hn::Min(as<uint8_t>(hn::Abs(as<int8_t>(small))), splat<uint8_t>(1 << fraction_bits));
    const Bytes magnitudes = as<uint8_t>(hn::Max(normal, as<int8_t>(subnormal)));
    return hn::Min(magnitudes, splat<uint8_t>(codec.overflow_code)) |
           (small & splat<uint8_t>(0x80));
  }

  /// Bytes 0 to 3 of each lane become `a` to `d`, by way of bfloat16's layout.
  HWY_INLINE static Group spread(const NarrowCodec& codec, Bytes codes) {
    const int lowest_bit = codec.shift - 16;
    const Shorts fields = splat<int16_t>(0x8000 | 0x7F << lowest_bit);
    const Shorts pairs = as<int16_t>(codes);
    const Words even =
        as<int32_t>(hn::ShiftRightSame(hn::ShiftLeft<8>(pairs), 8 - lowest_bit) & fields);
    const Words odd = as<int32_t>(hn::ShiftRightSame(pairs, 8 - lowest_bit) & fields);
    const Words upper = splat<int32_t>(0xFFFF0000);
    return {as<float>(hn::ShiftLeft<16>(even)), as<float>(hn::ShiftLeft<16>(odd)),
            as<float>(even & upper), as<float>(odd & upper)};
  }

  /// Undoes `spread` on packed bytes: each 128-bit block holds four of `a`, then of `b`, and so on.
  HWY_INLINE static Bytes interleave_bytes(Bytes packed) {
    alignas(16) static constexpr uint8_t kOrder[] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                     2, 6, 10, 14, 3, 7, 11, 15};
    return hn::TableLookupBytes(packed, hn::LoadDup128(Tag<uint8_t>(), kOrder));
  }
};

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
