#include "base/log.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace narrowcast::log {
namespace {

TEST(Log, IsSilentByDefault) { EXPECT_EQ(parse_levels(""), Levels{}); }

TEST(Log, ASubsystemsOwnLevelWinsInAnyOrder) {
  const Levels expected = {Level::kWarn, Level::kDebug, Level::kWarn, Level::kWarn, Level::kOff};
  EXPECT_EQ(parse_levels("transport=debug, warn, nccl=off"), expected);
}

TEST(Log, RefusesAnUnknownWord) {
  EXPECT_THROW(parse_levels("loud"), Error);
  EXPECT_THROW(parse_levels("network=info"), Error);
}

TEST(Log, WritesAnEventAsOneLineWithItsRank) {
  testing::internal::CaptureStderr();
  Line(Level::kInfo, Subsystem::kJoin, 3).stream() << "two\nlines " << 7;
  const std::string line = testing::internal::GetCapturedStderr();
  EXPECT_EQ(line.substr(line.find(']')), "] info join rank 3: two lines 7\n");
}

}  // namespace
}  // namespace narrowcast::log
