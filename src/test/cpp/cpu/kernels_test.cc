// The fast paths against the per-element definitions, on buffers of exactly the right size so that
// a sanitizer sees any stray access. The Java tests hold the definitions to an independent oracle.

#include <gtest/gtest.h>

#include <cfenv>
#include <cstdint>
#include <random>
#include <thread>
#include <vector>

#include "backend/backend.h"
#include "backend/element.h"
#include "base/error.h"
#include "narrowcast.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace narrowcast {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr Execution kPastTheCaches{nullptr, 0, true, int64_t{1} << 30};

/// Small ordinary values in the first half, and any bits in the second.
Bytes sample(const Format& format, int64_t count, std::mt19937& random) {
  Bytes bytes(format.bytes_for(count));
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  const int64_t ordinary =
      format.kind == Kind::kScale ? 0 : (format.is_complex() ? 2 : 1) * count / 4 * 2;
  std::normal_distribution<double> normal(0, 0.1);
  for (int64_t i = 0; i < ordinary; ++i) {
    store_double(Encoding::nearest(part_of(format)), bytes.data(), i, normal(random), 0);
  }
  return bytes;
}

/// Finite codes, so that no group takes a rare path. They rise from zeros of both signs at the
/// start to any size at the end, so sums of them cancel, tie and overflow.
Bytes finite_sample(const Format& format, int64_t count, std::mt19937& random) {
  Bytes bytes(format.bytes_for(count));
  for (int64_t i = 0; i < count; ++i) {
    const auto limit = static_cast<uint32_t>((format.largest_code<uint32_t>() + 1) * i / count);
    uint32_t code = random() % (i < count / 16 ? 1 : limit + 1);
    if (random() % 4 != 0 && (code != 0 || format.has_minus_zero())) {
      code |= random() % 2 == 0 || code == 0 ? format.sign_bit<uint32_t>() : 0;
    }
    memcpy(&bytes[format.bytes_for(i)], &code, format.bytes_for(1));
  }
  return bytes;
}

class Kernels : public testing::Test {
 protected:
  void SetUp() override {
    try {
      cpu.describe();
    } catch (const Error& missing_target) {
      GTEST_SKIP() << missing_target.what();
    }
  }

  Execution cached_or_not() { return random() % 2 == 0 ? Execution{} : kPastTheCaches; }

  Backend& cpu = backend_for(NCAST_CPU);
  std::mt19937 random{1};
};

TEST_F(Kernels, EveryCastMatchesItsDefinition) {
  for (const Format& from : kFormats) {
    for (const Format& to : kFormats) {
      if (from.id == to.id || to.kind == Kind::kScale || (from.is_complex() && !to.is_complex()))
        continue;
      const int64_t count = 257 + random() % 600;
      const CastRequest request{static_cast<Rounding>(random() % 5),
                                static_cast<Overflow>(random() % 3), 7};
      const CastPlan plan = plan_cast(from, to, request, NCAST_CPU);
      const Bytes input = sample(from, count, random);
      Bytes actual(to.bytes_for(count));
      Bytes expected(actual.size());
      cpu.cast(plan, input.data(), actual.data(), count, cached_or_not());
      for (int64_t i = 0; i < count; ++i) cast_element(plan, input.data(), expected.data(), i, 0);
      ASSERT_TRUE(actual == expected) << name_of(from) << " to " << name_of(to);
    }
  }
}

TEST_F(Kernels, EveryReductionMatchesItsDefinition) {
  int tried = 0;
  for (const Format& type : kFormats) {
    if (part_of(type).bits > 64) continue;
    constexpr int32_t kWays[] = {NCAST_ACCUMULATE_DEFAULT, NCAST_ACCUMULATE_AUTO,
                                 NCAST_ACCUMULATE_WIDE, NCAST_ACCUMULATE_EXACT};
    for (int choice = 0; choice < 4 * (NCAST_LOGICAL_XOR + 1); ++choice) {
      const int32_t way = kWays[choice % 4];
      const ReduceRequest request{
          static_cast<Operator>(choice / 4), static_cast<Accumulate>(way), nullptr, {}};
      const ncast_reduce_options options{sizeof options, choice / 4, way, 0, 0, nullptr, nullptr};
      if (ncast_check_reduction(type.id, NCAST_CPU, &options) != NCAST_OK) continue;
      const int64_t count = 257 + random() % 600;
      const std::vector<Bytes> inputs = {sample(type, count, random), sample(type, count, random),
                                         sample(type, count, random)};
      const void* addresses[] = {inputs[0].data(), inputs[1].data(), inputs[2].data()};
      const ReducePlan plan = plan_reduction(type, type, 3, request, NCAST_CPU);
      Bytes actual(type.bytes_for(count));
      Bytes expected(actual.size());
      cpu.reduce(plan, addresses, actual.data(), count, cached_or_not());
      for (int64_t i = 0; i < count; ++i) reduce_element(plan, addresses, expected.data(), i, 0);
      ASSERT_TRUE(actual == expected)
          << name_of(request.op) << " of " << name_of(type) << ", " << way;
      ++tried;
    }
  }
  EXPECT_GT(tried, 300);
}

TEST_F(Kernels, FusedSumsOfFiniteValuesMatchTheirDefinition) {
  constexpr int64_t kCount = 1500;
  const Format& float16 = kFormats[NCAST_FLOAT16];
  const CastRequest ties_away{Rounding::kNearestAway, Overflow::kNonFinite};
  for (const Format& type : kFormats) {
    if (!type.is_narrow_float() || type.bits < 8) continue;
    std::vector<ReduceRequest> requests = {{Operator::kSum, Accumulate::kAuto, nullptr, {}},
                                           {Operator::kSum, Accumulate::kWide, nullptr, {}},
                                           {Operator::kSum, Accumulate::kWide, nullptr, ties_away},
                                           {Operator::kAvg, Accumulate::kWide, nullptr, {}},
                                           {Operator::kSum, Accumulate::kDefault, nullptr, {}},
                                           {Operator::kAvg, Accumulate::kDefault, nullptr, {}}};
    if (holds_every_value(float16, type)) {
      requests.push_back({Operator::kSum, Accumulate::kNamed, &float16, {}});
    }
    std::vector<Bytes> inputs(70);
    std::vector<const void*> addresses;
    for (Bytes& input : inputs) {
      input = finite_sample(type, kCount, random);
      addresses.push_back(input.data());
    }
    for (const ReduceRequest& request : requests) {
      for (const int n : {2, 3, 16, 17, 70}) {
        const Format& to = n == 16 ? kFormats[NCAST_FLOAT8_E4M3B15 + random() % 9] : type;
        const ReducePlan plan = plan_reduction(type, to, n, request, NCAST_CPU);
        Bytes actual(to.bytes_for(kCount));
        Bytes expected(actual.size());
        cpu.reduce(plan, addresses.data(), actual.data(), kCount, cached_or_not());
        for (int64_t i = 0; i < kCount; ++i) {
          reduce_element(plan, addresses.data(), expected.data(), i, 0);
        }
        ASSERT_TRUE(actual == expected)
            << n << " of " << name_of(type) << " in " << name_of(plan.accumulator.format) << " to "
            << name_of(to);
      }
    }
  }
}

TEST_F(Kernels, QuantizingPastTheCachesWritesTheSameBytes) {
  const Format& floats = kFormats[NCAST_FLOAT32];
  for (const int64_t block : {32, 128, 192}) {
    const Shape shape{1, 37 * block};
    const Scheme scheme{kFormats[NCAST_FLOAT8_E4M3FN], ScaleRule::kFloat32, {1, block}};
    const ScaledPlan plan = plan_scaled(Scheme::plain(floats), scheme, 1, {}, NCAST_CPU);
    Bytes values = sample(floats, shape.count(), random);
    const ScaledData input{values.data(), nullptr};
    struct alignas(64) Quantized {
      uint8_t codes[37 * 192] = {};
      uint32_t scales[37] = {};
    } cached, streamed;
    cpu.reduce_scaled(plan, &input, {cached.codes, cached.scales}, shape, {});
    cpu.reduce_scaled(plan, &input, {streamed.codes, streamed.scales}, shape, kPastTheCaches);
    EXPECT_EQ(memcmp(cached.codes, streamed.codes, sizeof cached.codes), 0) << block;
    EXPECT_EQ(memcmp(cached.scales, streamed.scales, sizeof cached.scales), 0) << block;
  }
}

TEST_F(Kernels, QuantizingStaysInsideItsBuffersAndNearItsValues) {
  const Scheme floats = Scheme::plain(kFormats[NCAST_FLOAT32]);
  for (const Shape block : {Shape{1, 128}, Shape{1, 7}, Shape{1, 0}, Shape{0, 0}, Shape{2, 64}}) {
    for (const Shape shape : {Shape{3, 1280}, Shape{5, 333}}) {
      const Scheme scheme{kFormats[NCAST_INT8], ScaleRule::kFloat32, block};
      std::vector<float> values(shape.count());
      for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
      std::vector<float> back(values.size());
      Bytes codes(values.size());
      std::vector<float> scales(scheme.grid_in(shape).count());
      const ScaledData input{values.data(), nullptr};
      const ScaledData packed{codes.data(), scales.data()};
      cpu.reduce_scaled(plan_scaled(floats, scheme, 1, {}, NCAST_CPU), &input, packed, shape, {});
      cpu.reduce_scaled(plan_scaled(scheme, floats, 1, {}, NCAST_CPU), &packed,
                        {back.data(), nullptr}, shape, {});
      for (size_t i = 0; i < values.size(); ++i) ASSERT_NEAR(back[i], values[i], 0.501 / 127);
    }
  }
}

TEST_F(Kernels, TheCallersFloatingPointStateChangesNoBitAndIsKept) {
  const uint32_t subnormal = 3;
  const uint32_t one = 0x3F800000;
  const uint32_t left[] = {subnormal, one};
  const uint32_t right[] = {subnormal, subnormal};
  const void* inputs[] = {left, right};
  uint32_t sums[2] = {};
  const Format& floats = kFormats[NCAST_FLOAT32];
  const ReducePlan plan = plan_reduction(floats, floats, 2, {}, NCAST_CPU);
  std::thread([&] {
    std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040);  // Flush to zero, and read subnormals as zero.
#else
    asm volatile("msr fpcr, %0" : : "r"(uint64_t{1 << 24 | FE_UPWARD}));
#endif
    cpu.reduce(plan, inputs, sums, 2, {});
    volatile float tiny = float_of(subnormal);
    EXPECT_EQ(bits_of(tiny + tiny), 0U);
  }).join();
  EXPECT_EQ(sums[0], 2 * subnormal);
  EXPECT_EQ(sums[1], one);
}

#if defined(__x86_64__)
TEST_F(Kernels, TheCallersRoundingDoesNotReachFloat80) {
  const long double terms[] = {1, 1e-37L};
  const void* inputs[] = {&terms[0], &terms[1]};
  long double sum = 0;
  const Format& type = kFormats[NCAST_FLOAT80];
  std::fesetround(FE_UPWARD);
  cpu.reduce(plan_reduction(type, type, 2, {}, NCAST_CPU), inputs, &sum, 1, {});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(sum, 1);
}
#endif

TEST_F(Kernels, CallersShareTheWorkerThreads) {
  constexpr int64_t kCount = 1 << 20;
  const CastPlan plan = plan_cast(kFormats[NCAST_FLOAT32], kFormats[NCAST_BFLOAT16], {}, NCAST_CPU);
  const auto cast_again_and_again = [&](float value, uint16_t code) {
    const std::vector<float> input(kCount, value);
    for (int round = 0; round < 5; ++round) {
      std::vector<uint16_t> output(kCount);
      cpu.cast(plan, input.data(), output.data(), kCount, {});
      EXPECT_TRUE(output == std::vector<uint16_t>(kCount, code));
    }
  };
  std::thread other(cast_again_and_again, 2.0F, 0x4000);
  cast_again_and_again(1.0F, 0x3F80);
  other.join();
}

}  // namespace
}  // namespace narrowcast
