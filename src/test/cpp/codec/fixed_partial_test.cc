#include "codec/fixed_partial.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "format/exact_sum.h"

namespace narrowcast::collective {
namespace {

constexpr int kCount = 4096;

/// A frame of some inputs' sums, with its spill.
struct Written {
  Written(int type, const std::vector<std::vector<uint32_t>>& codes)
      : format(kFormats[type]),
        layout(format, kCount),
        frame(layout.bytes() / sizeof(FixedPartial::Header) + 1),
        spill(layout.most_words(static_cast<int>(codes.size()))) {
    for (const std::vector<uint32_t>& of_rank : codes) {
      std::vector<uint32_t>& packed = memory.emplace_back(kCount);
      for (int i = 0; i < kCount; ++i) store_bits(format, packed.data(), i, of_rank[i]);
      inputs.push_back(packed.data());
    }
    frame[0] = {0, static_cast<uint32_t>(codes.size())};
    const auto reserve = [&](uint32_t more) { return std::exchange(words, words + more); };
    for (int i = 0; i < kCount; ++i) {
      layout.write(bytes_of(frame), bytes_of(spill), i, inputs, static_cast<int>(inputs.size()), i,
                   reserve);
    }
    // Only this much of a spill travels.
    const size_t first = words > layout.room() ? layout.first_spilled_word() : spill.size();
    std::fill_n(spill.begin(), first, std::numeric_limits<double>::quiet_NaN());
  }

  template <class Plain>
  static std::byte* bytes_of(std::vector<Plain>& values) {
    return reinterpret_cast<std::byte*>(values.data());
  }

  std::vector<double> terms_of(int i) {
    std::vector<double> terms;
    layout.read(bytes_of(frame), bytes_of(spill), spill.size(), i,
                [&](double term) { terms.push_back(term); });
    return terms;
  }

  /// Each sum's terms less its inputs must come to nothing at all.
  void expect_true_sums() {
    for (int i = 0; i < kCount; ++i) {
      ExactSum difference;
      double plain = -0.0;
      double read = -0.0;
      for (const void* input : inputs) {
        difference.add(-load_double(format, input, i));
        plain += load_double(format, input, i);
      }
      for (const double term : terms_of(i)) {
        difference.add(term);
        read += term;
      }
      if (std::isnan(plain)) {
        ASSERT_TRUE(std::isnan(read)) << i;
      } else if (std::isinf(plain) || plain == 0) {
        ASSERT_EQ(bit_cast<uint64_t>(read), bit_cast<uint64_t>(plain)) << i;
      }
      if (std::isfinite(plain)) {
        ASSERT_EQ(difference.finish(1U).category, Category::kZero) << i;
      }
    }
  }

  Format format;
  FixedPartial layout;
  std::vector<FixedPartial::Header> frame;
  std::vector<double> spill;
  std::vector<std::vector<uint32_t>> memory;
  std::vector<const void*> inputs;
  uint32_t words = 0;
};

template <class Draw>
std::vector<std::vector<uint32_t>> draw(int ranks, Draw next) {
  std::vector<std::vector<uint32_t>> codes(ranks, std::vector<uint32_t>(kCount));
  for (std::vector<uint32_t>& of_rank : codes) std::generate(of_rank.begin(), of_rank.end(), next);
  return codes;
}

TEST(FixedPartial, HoldsTheTrueSumsOfAnyCodesWithItsSpill) {
  std::mt19937 random(1);
  for (const int type : {NCAST_FLOAT8_E5M2, NCAST_FLOAT16, NCAST_BFLOAT16, NCAST_FLOAT32}) {
    for (const int ranks : {2, 3, 16}) {
      Written written(type, draw(ranks, std::ref(random)));
      EXPECT_TRUE(type != NCAST_FLOAT32 || written.words > written.layout.room());
      written.expect_true_sums();
    }
  }
}

TEST(FixedPartial, HoldsZerosSubnormalsAndSumsBeyondFloat32) {
  std::mt19937 random(2);
  const std::vector<uint32_t> edges = {0, 1, 0x007FFFFF, 0x00800000, 0x7F7FFFFF, 0x7F800000};
  const auto next = [&] { return edges[random() % edges.size()] | random() % 2 << 31; };
  Written(NCAST_FLOAT32, draw(3, next)).expect_true_sums();
}

TEST(FixedPartial, NeedsNoSpillForHeavyTailedValues) {
  std::mt19937 random(3);
  std::student_t_distribution<float> heavy(2);
  for (const int type : {NCAST_BFLOAT16, NCAST_FLOAT32}) {
    const int dropped = 32 - kFormats[type].bits;
    Written written(type, draw(8, [&] { return bit_cast<uint32_t>(heavy(random)) >> dropped; }));
    EXPECT_LE(written.words, written.layout.room());
    EXPECT_LE(written.layout.bytes(), (type == NCAST_FLOAT32 ? 6.4 : 4.4) * kCount);
    written.expect_true_sums();
  }
}

TEST(FixedPartial, ReadsAPlacePastTheSpillAsNan) {
  Written written(NCAST_FLOAT32, draw(2, [] { return 0U; }));
  for (const uint32_t head : {0x7F800001U + kCount, 0xFF800001U + kCount, 0xFFFFFFFFU}) {
    store(written.layout.heads(Written::bytes_of(written.frame)), 0, head);
    EXPECT_TRUE(std::isnan(written.terms_of(0).at(0)));
  }
}

}  // namespace
}  // namespace narrowcast::collective
