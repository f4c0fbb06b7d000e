#include <gtest/gtest.h>

#include <cstddef>
#include <string>

#include "narrowcast.h"

namespace {

bool last_error_has(const char* words) {
  return std::string(ncast_last_error()).find(words) != std::string::npos;
}

TEST(Names, ATypeIsFoundOrLeftAlone) {
  int32_t type = -1;
  EXPECT_EQ(ncast_parse_type("flaot32", &type), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("the nearest names are float32"));
  EXPECT_EQ(ncast_parse_type(nullptr, &type), NCAST_INVALID_ARGUMENT);
  EXPECT_EQ(ncast_parse_type("bf16", nullptr), NCAST_INVALID_ARGUMENT);
  EXPECT_EQ(type, -1);
  EXPECT_EQ(ncast_parse_type(" Torch.BFloat16\n", &type), NCAST_OK);
  EXPECT_EQ(type, NCAST_BFLOAT16);
}

TEST(Names, ASchemeFillsNoMoreThanTheCallersStruct) {
  ncast_scheme scheme{};
  EXPECT_EQ(ncast_parse_scheme("mxfp4", &scheme), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("size field"));
  scheme.size = offsetof(ncast_scheme, outer_scale);
  scheme.whole_amax = 7;
  ASSERT_EQ(ncast_parse_scheme("E5M2 / 2 x 64", &scheme), NCAST_OK);
  EXPECT_EQ(scheme.code_type, NCAST_FLOAT8_E5M2);
  EXPECT_EQ(scheme.scale_rule, NCAST_SCALE_FLOAT32);
  EXPECT_EQ(scheme.block_rows, 2);
  EXPECT_EQ(scheme.block_columns, 64);
  EXPECT_EQ(scheme.whole_amax, 7);
}

TEST(Names, OnlyASchemeThatCanBeTypedHasAName) {
  ncast_scheme scheme{sizeof scheme, NCAST_FLOAT4_E2M1FN, NCAST_SCALE_E8M0_DOWN, 1, 32, nullptr, 0};
  const char* name = nullptr;
  ASSERT_EQ(ncast_scheme_name(&scheme, &name), NCAST_OK);
  EXPECT_STREQ(name, "mxfp4");
  scheme.block_columns = 64;
  EXPECT_EQ(ncast_scheme_name(&scheme, &name), NCAST_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("e2m1fn in blocks of 1 by 64"));
}

}  // namespace
