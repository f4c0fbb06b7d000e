#include "net/handshake.h"

#include <gtest/gtest.h>

#include <future>

namespace narrowcast::net {
namespace {

using namespace os;

std::string hex(const Digest& digest) {
  Nonce half{};
  std::copy_n(digest.begin(), half.size(), half.begin());
  const std::string first = to_hex(half);
  std::copy_n(digest.begin() + half.size(), half.size(), half.begin());
  return first + to_hex(half);
}

TEST(Sha256, MatchesTheExamplesOfFips180) {
  EXPECT_EQ(hex(sha256("abc")), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(hex(sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq")),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
}

TEST(Hmac, MatchesTheExamplesOfRfc4231) {
  EXPECT_EQ(hex(hmac_sha256("Jefe", "what do ya want for nothing?")),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
  EXPECT_EQ(hex(hmac_sha256(std::string(131, '\xaa'),
                            "Test Using Larger Than Block-Size Key - Hash Key First")),
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

TEST(Endpoint, ReadsHostsOfEitherFamilyAndRefusesTheRest) {
  EXPECT_EQ(Endpoint::parse("node-a:29500").host, "node-a");
  EXPECT_EQ(Endpoint::parse("[::1]:7").host, "::1");
  EXPECT_EQ(Endpoint::parse("[::1]:7").to_string(), "[::1]:7");
  for (const char* bad : {"node", "node:", ":7", "node:0", "node:65536", "node:7x", "::1:7"}) {
    EXPECT_THROW(Endpoint::parse(bad), Error) << bad;
  }
}

class Handshake : public testing::Test {
 protected:
  template <class Call>
  std::string error_of(const Call& call) {
    try {
      call();
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  Descriptor dial_as(int number, const Address& address, const std::string& key) const {
    return dial({address}, key, deadline,
                [&](const Descriptor&) { return Introduction::of(number); });
  }

  /// Plays a listener that opens with `bytes`, and returns what the caller says to that.
  std::string reaction_to(const std::string& bytes) {
    const Descriptor listener = listen_at(loopback);
    auto caller = std::async(std::launch::async, [&] {
      return error_of([&] { dial_as(0, Address::of_socket(listener.get()), "key"); });
    });
    deadline.await(listener, POLLIN);
    const Descriptor socket = accept_from(listener);
    write_all(socket, bytes.data(), bytes.size(), deadline);
    return caller.get();
  }

  Address loopback = Address::resolve({"127.0.0.1", 0}).front();
  Deadline deadline{Clock::now() + std::chrono::seconds(60)};
};

TEST_F(Handshake, AdmitsOnlyACallerWithTheKey) {
  Listener listener("key");
  const Address address = listener.listen(loopback, true);
  auto dialers = std::async(std::launch::async, [&] {
    std::string refusal = error_of([&] { dial_as(1, address, "other"); });
    dial_as(2, address, "key");
    return refusal;
  });
  std::vector<Accepted> callers;
  while (callers.empty() && !deadline.has_passed()) {
    std::vector<pollfd> events = listener.events();
    deadline.nap(events.data(), events.size());
    callers = listener.admit();
  }
  ASSERT_EQ(callers.size(), 1U);
  EXPECT_EQ(callers[0].introduction.as<int>(), 2);
  EXPECT_NE(dialers.get().find("has another token"), std::string::npos);
}

TEST_F(Handshake, ACallerNamesAForeignListenerAndAnotherVersion) {
  EXPECT_NE(reaction_to("SSH-2.0-OpenSSH_9.2\r\n").find("is not Narrowcast"), std::string::npos);
  const std::string newer("narrowcast\n\0\x63\0\0\0", 16);
  EXPECT_NE(reaction_to(newer).find("protocol version 99"), std::string::npos);
}

TEST_F(Handshake, NeedsATokenBeyondLoopback) {
  EXPECT_NE(
      error_of([&] { Listener("").listen(loopback.wildcard(), false); }).find("NARROWCAST_TOKEN"),
      std::string::npos);
}

}  // namespace
}  // namespace narrowcast::net
