// What Java does not reach: the C ABI's own choices, and misaligned memory with nothing around it,
// where the sanitizers see any access out of bounds.

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "format/format.h"
#include "narrowcast.h"

namespace {

using Doubles = std::vector<double>;

#define EXPECT_OK(call) EXPECT_EQ(call, NCAST_OK) << ncast_last_error()

/// Values of a type, one byte into their allocation.
class Data {
 public:
  Data(int32_t type, Doubles values)
      : bytes_(1 + narrowcast::kFormats[type].bytes_for(static_cast<int64_t>(values.size()))),
        buffer_{bytes_.data() + 1, static_cast<int64_t>(values.size()), type, NCAST_CPU} {
    const ncast_buffer from{values.data(), buffer_.count, NCAST_FLOAT64, NCAST_CPU};
    EXPECT_OK(ncast_cast(&from, &buffer_, nullptr, nullptr));
  }

  const ncast_buffer* get() const { return &buffer_; }

  Doubles values() const {
    Doubles values(buffer_.count);
    const ncast_buffer to{values.data(), buffer_.count, NCAST_FLOAT64, NCAST_CPU};
    EXPECT_OK(ncast_cast(&buffer_, &to, nullptr, nullptr));
    return values;
  }

 private:
  std::vector<char> bytes_;
  ncast_buffer buffer_;
};

TEST(Tensors, DotRowsReadsNothingBeyondItsRows) {
  for (const int32_t type :
       {NCAST_INT8, NCAST_FLOAT8_E4M3FN, NCAST_BFLOAT16, NCAST_FLOAT4_E2M1FN}) {
    for (const size_t columns : {2, 62, 64, 66, 4098}) {
      const Data codes(type, Doubles(3 * columns, 2));
      const Data query(NCAST_FLOAT32, Doubles(columns, 0.5));
      const Data scores(NCAST_FLOAT32, Doubles(3));
      const ncast_scaled matrix{codes.get(), nullptr, nullptr};
      EXPECT_OK(ncast_dot_rows(&matrix, query.get(), scores.get(), nullptr));
      EXPECT_EQ(scores.values(), Doubles(3, static_cast<double>(columns)));
      EXPECT_EQ(ncast_dot_rows(&matrix, query.get(), query.get(), nullptr), NCAST_INVALID_ARGUMENT);
    }
  }
}

void check_arithmetic(int32_t type, const Doubles& values) {
  const Data input(type, values);
  const Data one(NCAST_FLOAT64, {0});
  const Data all(NCAST_FLOAT32, values);
  Doubles expected(values.size());
  std::partial_sum(values.begin(), values.end(), expected.begin());
  for (const int32_t accumulate : {NCAST_ACCUMULATE_AUTO, NCAST_ACCUMULATE_EXACT}) {
    ncast_reduce_options options{};
    options.size = sizeof options;
    options.accumulate = accumulate;
    EXPECT_OK(ncast_fold(input.get(), nullptr, one.get(), &options, nullptr));
    EXPECT_EQ(one.values()[0], expected.back());
  }
  EXPECT_OK(ncast_scan(input.get(), all.get(), NCAST_INCLUSIVE, nullptr, nullptr));
  EXPECT_EQ(all.values(), expected);
  EXPECT_OK(ncast_elementwise(2, input.get(), NCAST_SUM, input.get(), all.get(), nullptr, nullptr));
  std::transform(values.begin(), values.end(), expected.begin(), [](double x) { return 3 * x; });
  EXPECT_EQ(all.values(), expected);
}

void check_order(int32_t type, Doubles values) {
  const Data keys(type, values);
  const Data index(NCAST_INT64, {-1});
  const auto first_most =
      static_cast<double>(std::max_element(values.begin(), values.end()) - values.begin());
  EXPECT_OK(ncast_locate(keys.get(), nullptr, index.get(), NCAST_MAX, nullptr));
  EXPECT_EQ(index.values()[0], first_most);
  EXPECT_OK(ncast_argsort(keys.get(), nullptr, index.get(), NCAST_DESCENDING, nullptr));
  EXPECT_EQ(index.values()[0], first_most);
  const double edges[] = {2, 3};
  EXPECT_OK(ncast_histogram(keys.get(), edges, 2, index.get(), nullptr));
  EXPECT_EQ(index.values()[0], std::count(values.begin(), values.end(), 2));

  const Data moved(NCAST_FLOAT128, values);
  std::sort(values.begin(), values.end(), std::greater());
  EXPECT_OK(ncast_sort(keys.get(), moved.get(), NCAST_DESCENDING, nullptr));
  EXPECT_EQ(moved.values(), values);
  std::reverse(values.begin(), values.end());
  EXPECT_OK(ncast_sort(keys.get(), nullptr, NCAST_ASCENDING, nullptr));
  EXPECT_EQ(keys.values(), values);
}

TEST(KernelsAlongATensor, StayInsideMisalignedMemory) {
  for (const int32_t type : {NCAST_FLOAT8_E4M3FN, NCAST_BFLOAT16, NCAST_FLOAT32, NCAST_FLOAT64,
                             NCAST_INT8, NCAST_UINT64}) {
    for (const int count : {1, 63, 2049, type == NCAST_BFLOAT16 ? 1100001 : 17001}) {
      SCOPED_TRACE(std::to_string(count) + " of " + name_of(narrowcast::kFormats[type]));
      Doubles values(count);
      for (int i = 0; i < count; ++i) values[i] = i * 5 % 7;
      check_arithmetic(type, values);
      check_order(type, values);
    }
  }
}

TEST(Tensors, LocateTakesOffsetsAndDotAndNormTakeRows) {
  const Data input(NCAST_FLOAT16, {3, 4, 12, -5});
  const Data offsets(NCAST_INT64, {0, 1, 4});
  const Data two(NCAST_INT64, {0, 0});
  EXPECT_OK(ncast_locate(input.get(), offsets.get(), two.get(), NCAST_MIN, nullptr));
  EXPECT_EQ(two.values(), Doubles({0, 2}));
  EXPECT_OK(ncast_dot(input.get(), input.get(), two.get(), nullptr));
  EXPECT_EQ(two.values(), Doubles({25, 169}));
  EXPECT_OK(ncast_norm(input.get(), two.get(), nullptr));
  EXPECT_EQ(two.values(), Doubles({5, 13}));
}

TEST(Tensors, ElementwiseTakesACastsRules) {
  const Data x(NCAST_FLOAT8_E5M2, {1});
  ncast_cast_options options{};
  options.size = sizeof options;
  options.rounding = NCAST_ROUND_TOWARD_ZERO;
  EXPECT_OK(ncast_elementwise(1.99, x.get(), NCAST_PROD, x.get(), x.get(), &options, nullptr));
  EXPECT_EQ(x.values()[0], 1.75);
}

TEST(Tensors, NumbersThatNameNothingAndNullPointersAreRefused) {
  const Data x(NCAST_FLOAT32, {1, 2, 3});
  const Data two(NCAST_INT64, {0, 0});
  const double edges[] = {0, 1, 2, 3};
  for (const ncast_status status : {
           ncast_fold(x.get(), nullptr, two.get(), nullptr, nullptr),
           ncast_fold(nullptr, nullptr, two.get(), nullptr, nullptr),
           ncast_locate(x.get(), nullptr, two.get(), NCAST_SUM, nullptr),
           ncast_scan(x.get(), x.get(), 2, nullptr, nullptr),
           ncast_sort(x.get(), nullptr, -1, nullptr),
           ncast_histogram(x.get(), nullptr, 2, two.get(), nullptr),
           ncast_histogram(x.get(), edges, 4, two.get(), nullptr),
           ncast_elementwise(1, x.get(), NCAST_MIN, x.get(), x.get(), nullptr, nullptr),
       }) {
    EXPECT_EQ(status, NCAST_INVALID_ARGUMENT);
  }
}

}  // namespace
