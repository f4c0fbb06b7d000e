#include <gtest/gtest.h>

#include <cstddef>
#include <string>

#include "narrowcast.h"

namespace {

bool last_error_has(const char* words) {
  return std::string(ncast_last_error()).find(words) != std::string::npos;
}

class Arguments : public testing::Test {
 protected:
  float value = 1.9F;
  uint8_t code = 0;
  ncast_buffer input{&value, 1, NCAST_FLOAT32, NCAST_CPU};
  ncast_buffer output{&code, 1, NCAST_FLOAT8_E5M2, NCAST_CPU};
};

TEST(Abi, StructsKeepTheirLayout) {
  EXPECT_EQ(sizeof(ncast_buffer), 24U);
  EXPECT_EQ(sizeof(ncast_scaled), 24U);
  EXPECT_EQ(offsetof(ncast_cast_options, first_index), 24U);
  EXPECT_EQ(offsetof(ncast_scheme, block_columns), 24U);
  EXPECT_EQ(offsetof(ncast_reduce_options, wire), 32U);
}

TEST_F(Arguments, AnOlderCallersMissingFieldsReadAsZero) {
  ncast_cast_options options{};
  options.size = offsetof(ncast_cast_options, seed);
  options.rounding = NCAST_ROUND_TOWARD_ZERO;
  options.first_index = -1;
  ASSERT_EQ(ncast_cast(&input, &output, &options, nullptr), NCAST_OK) << ncast_last_error();
  EXPECT_EQ(code, 0x3F);
}

TEST_F(Arguments, OnlyTwoLevelsOfScalesNeedAnOuterScale) {
  uint8_t scale = 0;
  float outer = 0;
  output.type = NCAST_FLOAT4_E2M1FN;
  ncast_buffer scales{&scale, 1, NCAST_FLOAT8_E8M0FNU, NCAST_CPU};
  ncast_buffer outer_scale{&outer, 1, NCAST_FLOAT32, NCAST_CPU};
  ncast_scheme scheme{offsetof(ncast_scheme, outer_scale),
                      NCAST_FLOAT4_E2M1FN,
                      NCAST_SCALE_E8M0_DOWN,
                      1,
                      16,
                      &outer_scale,
                      0};
  const ncast_scaled from{&input, nullptr, nullptr};
  const ncast_scaled to{&output, &scales, &scheme};
  const auto quantize = [&] { return ncast_reduce_scaled(&from, 1, &to, 1, nullptr, nullptr); };
  EXPECT_EQ(quantize(), NCAST_OK) << ncast_last_error();
  scheme.scale_rule = NCAST_SCALE_TWO_LEVEL;
  scales.type = NCAST_FLOAT8_E4M3FN;
  EXPECT_EQ(quantize(), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("the outer scale is a null pointer")) << ncast_last_error();
  scheme.size = sizeof scheme;
  EXPECT_EQ(quantize(), NCAST_OK) << ncast_last_error();
  EXPECT_EQ(outer, 1.9F / 2688);
  EXPECT_EQ(scale, 0x7E);
  outer_scale.data = &value;
  EXPECT_EQ(quantize(), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("overlaps")) << ncast_last_error();
  outer_scale.data = &outer;
  scheme.block_columns = 32;
  EXPECT_EQ(quantize(), NCAST_UNSUPPORTED);
}

TEST_F(Arguments, ANewerCallersFieldsMustBeZero) {
  struct {
    ncast_cast_options known;
    int64_t added;
  } options{};
  options.known.size = sizeof options;
  ASSERT_EQ(ncast_cast(&input, &output, &options.known, nullptr), NCAST_OK) << ncast_last_error();
  EXPECT_EQ(code, 0x40);
  options.added = 1;
  EXPECT_EQ(ncast_cast(&input, &output, &options.known, nullptr), NCAST_UNSUPPORTED);
}

TEST_F(Arguments, BadOnesAreNamedAndNothingIsWritten) {
  const ncast_cast_options unsized{};
  EXPECT_EQ(ncast_cast(&input, &output, &unsized, nullptr), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("size field")) << ncast_last_error();
  EXPECT_EQ(ncast_cast(nullptr, &output, nullptr, nullptr), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("the input is a null pointer")) << ncast_last_error();
  input.type = NCAST_TYPE_COUNT;
  EXPECT_EQ(ncast_reduce(&input, 1, &output, nullptr, nullptr), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("names no type")) << ncast_last_error();
  input = {nullptr, 1, NCAST_FLOAT32, NCAST_CPU};
  EXPECT_EQ(ncast_copy(&input, &output, nullptr), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("null address")) << ncast_last_error();
  EXPECT_EQ(code, 0);
}

}  // namespace
