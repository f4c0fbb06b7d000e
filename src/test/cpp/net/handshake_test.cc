#include "net/handshake.h"

#include <gtest/gtest.h>

#include <future>

#include "net/talk.h"
#include "os/identity.h"
#include "os/other_hosts.h"

namespace narrowcast::net {
namespace {

using namespace os;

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
  Stream dial_as(int number, const Address& address, const Credentials& credentials) const {
    return dial({address}, credentials, deadline,
                [&](const Descriptor&) { return Introduction::of(number); });
  }

  Accepted await_caller(Listener& listener) const {
    std::vector<Accepted> callers;
    while (callers.empty() && !deadline.has_passed()) {
      std::vector<Event> events = listener.events();
      deadline.nap(events.data(), events.size());
      callers = listener.admit();
    }
    return std::move(callers.at(0));
  }

  /// Plays a listener that opens with `bytes`, and returns what the caller says to that.
  std::string reaction_to(const std::string& bytes) {
    const Descriptor listener = listen_at(loopback);
    auto caller = std::async(std::launch::async, [&] {
      return error_of([&] { dial_as(0, Address::of_socket(listener.get()), {"key"}); });
    });
    deadline.await(listener, kReadable);
    Stream stream(accept_from(listener));
    stream.write_all(bytes, deadline);
    return caller.get();
  }

  Address loopback = Address::resolve({"127.0.0.1", 0}).front();
  Deadline deadline{Clock::now() + std::chrono::seconds(60)};
};

TEST_F(Handshake, AdmitsOnlyACallerWithTheKey) {
  for (const Address& place : {loopback, Address::abstract("test-" + to_hex(random_nonce()))}) {
    for (const Encryption encryption : {Encryption::kAuto, Encryption::kOn, Encryption::kOff}) {
      Listener listener({"key", encryption});
      const Address address = listener.listen(place, true);
      auto dialers = std::async(std::launch::async, [&] {
        std::string refusal = error_of([&] { dial_as(1, address, {"other", encryption}); });
        dial_as(2, address, {"key", encryption});
        return refusal;
      });
      EXPECT_EQ(await_caller(listener).introduction.as<int>(), 2);
      EXPECT_SAYS(dialers.get(), "has another token");
    }
  }
}

TEST_F(Handshake, AtLoopbackTheStrongerWishWins) {
  using E = Encryption;
  const std::vector<std::tuple<E, E, Protection>> cases = {
      {E::kAuto, E::kAuto, Protection::kNone},     {E::kOff, E::kOff, Protection::kChecksums},
      {E::kOff, E::kAuto, Protection::kChecksums}, {E::kOn, E::kOff, Protection::kTls},
      {E::kOff, E::kOn, Protection::kTls},         {E::kAuto, E::kOn, Protection::kTls}};
  for (const auto& [of_listener, of_caller, expected] : cases) {
    if (expected == Protection::kTls && !reaches_other_hosts()) continue;
    Listener listener({"key", of_listener});
    const Address address = listener.listen(loopback, true);
    auto caller = std::async(std::launch::async, [&, wish = of_caller] {
      Stream stream = dial_as(0, address, {"key", wish});
      std::string word(5, ' ');
      stream.read_all({word.data(), word.size()}, deadline);
      return word;
    });
    Accepted accepted = await_caller(listener);
    EXPECT_EQ(accepted.protection, expected);
    accepted.stream.send("first");
    EXPECT_EQ(caller.get(), "first");
  }
}

TEST_F(Handshake, ACallerNamesAForeignListenerAndAnotherVersion) {
  EXPECT_NE(reaction_to("SSH-2.0-OpenSSH_9.2\r\n").find("is not Narrowcast"), std::string::npos);
  const std::string newer("narrowcast\n\0\x63\0\0\0", 16);
  EXPECT_NE(reaction_to(newer).find("protocol version 99"), std::string::npos);
}

TEST_F(Handshake, ACallerNamesAListenerOfAnotherSystem) {
  const Greeting greeting{{"narrowcast\n"}, kProtocolVersion + (reaches_other_hosts() ? 65536 : 0)};
  EXPECT_SAYS(reaction_to(bytes_of(greeting)), "runs on another system");
}

TEST_F(Handshake, NeedsATokenBeyondLoopback) {
  EXPECT_NE(
      error_of([&] { Listener().listen(loopback.wildcard(), false); }).find("NARROWCAST_TOKEN"),
      std::string::npos);
}

}  // namespace
}  // namespace narrowcast::net
