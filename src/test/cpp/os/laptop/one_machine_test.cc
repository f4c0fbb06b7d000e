#include <future>

#include "net/proxy.h"
#include "net/talk.h"
#include "net/world.h"

namespace narrowcast::net {
namespace {

using namespace os;

/// Calls `address` while `listener` is served. Returns the caller's error, and counts who got in.
std::string call(Listener& listener, const Address& address, size_t& admitted) {
  auto caller = std::async(std::launch::async, [&] {
    return error_of([&] {
      dial({address}, {"key"}, a_minute(), [](const Descriptor&) { return Introduction::of(0); });
    });
  });
  while (caller.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    admitted += listener.admit().size();
  }
  return caller.get();
}

TEST(OneMachine, ARelayGetsNobodyInEvenWithTheRightProofs) {
  Listener listener({"key"});
  const Address address = listener.listen(Address::resolve({"127.0.0.1", 0}).front(), true);
  const Proxy relay(address, [](Proxy::Passage&) {});
  size_t admitted = 0;
  EXPECT_SAYS(call(listener, relay.address(), admitted), "is a proxy");
  EXPECT_EQ(admitted, 0U);
  EXPECT_EQ(call(listener, address, admitted), "");
  EXPECT_EQ(admitted, 1U);
}

/// Hands what one end has said to the other.
void pass(WireBytes& from, WireBytes& to) {
  to.incoming.push(from.outgoing.front(), from.outgoing.size());
  from.outgoing.pop(from.outgoing.size());
}

TEST(OneMachine, ARecordedProofOpensNoOtherConnection) {
  const auto caller = new_proof(Proof::Role::kCaller, sha256("key"), "route");
  const auto listener = new_proof(Proof::Role::kListener, sha256("key"), "route");
  WireBytes near;
  WireBytes far;
  WireBytes recording;
  char byte = 0;
  for (int turn = 0; turn < 3; ++turn) {
    caller->open(near, {&byte, 1});
    recording.incoming.push(near.outgoing.front(), near.outgoing.size());
    pass(near, far);
    listener->open(far, {&byte, 1});
    pass(far, near);
  }
  EXPECT_TRUE(caller->is_established() && listener->is_established());
  EXPECT_EQ(caller->shared_numbers(), listener->shared_numbers());

  const auto later = new_proof(Proof::Role::kListener, sha256("key"), "route");
  EXPECT_EQ(later->open(recording, {&byte, 1}), std::nullopt);
  EXPECT_FALSE(later->is_established());
}

}  // namespace
}  // namespace narrowcast::net
