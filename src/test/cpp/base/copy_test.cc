#include "base/copy.h"

#include <gtest/gtest.h>

#include <vector>

namespace {

TEST(CopyBytes, CopiesExactlyTheRangeWhereverTheTargetLiesInItsPage) {
  constexpr size_t kApart = 8192;
  for (const size_t lead : {0, 1, 16, 31, 32, 4080}) {
    for (const size_t bytes : {0, 1, 2047, 2048, 2049, 5000}) {
      std::vector<uint8_t> memory(3 * kApart);
      for (size_t i = 0; i < memory.size(); ++i) memory[i] = static_cast<uint8_t>(i % 251);
      std::vector<uint8_t> expected = memory;
      for (size_t i = 0; i < bytes; ++i) expected[kApart + lead + i] = memory[i];

      narrowcast::copy_bytes(&memory[kApart + lead], memory.data(), bytes);

      EXPECT_EQ(memory, expected) << bytes << " bytes with a lead of " << lead;
    }
  }
}

}  // namespace
