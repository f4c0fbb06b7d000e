#include "os/digest.h"

#include <gtest/gtest.h>

#include <string>

namespace narrowcast::os {
namespace {

std::string hex_of(const Digest& digest) {
  std::string hex;
  for (const uint8_t byte : digest)
    hex += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  return hex;
}

TEST(Digests, AreThoseOfFips180AndRfc4231) {
  EXPECT_EQ(hex_of(sha256("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  // HMAC pads a short key with zeros itself.
  EXPECT_EQ(hex_of(hmac_sha256({'J', 'e', 'f', 'e'}, "what do ya want for nothing?")),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

TEST(Digests, DifferIfAnyByteDoes) {
  EXPECT_TRUE(same_digest(sha256("abc"), sha256("abc")));
  for (size_t place = 0; place < sizeof(Digest); ++place) {
    Digest other{};
    other[place] = 1;
    EXPECT_FALSE(same_digest({}, other)) << place;
  }
}

}  // namespace
}  // namespace narrowcast::os
