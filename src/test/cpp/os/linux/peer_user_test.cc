#include "os/linux/peer_user.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "net/world.h"

namespace narrowcast::net {
namespace {

using namespace os;

TEST(PeerUser, IsKnownAtBothEndsUntilOneHangsUp) {
  for (const auto& [listening, called] : {std::pair{"127.0.0.1", "127.0.0.1"},
                                          {"127.0.0.2", "127.0.0.2"},
                                          {"::1", "::1"},
                                          {"127.0.0.1", "::ffff:127.0.0.1"},
                                          {"::ffff:127.0.0.1", "127.0.0.1"}}) {
    SCOPED_TRACE(text(called, " to ", listening));
    Descriptor listener;
    Descriptor caller;
    try {
      listener = listen_at(Address::resolve({listening, 0}).front());
      const int port = Address::of_socket(listener.get()).endpoint().port;
      caller = connect_to_any(Address::resolve({called, port}), a_minute());
    } catch (const SystemError& error) {
      GTEST_SKIP() << "this machine has no IPv6: " << error.what();
    }
    a_minute().await(listener, kReadable);
    const Descriptor accepted = accept_from(listener);
    EXPECT_EQ(peer_user(caller), geteuid());
    EXPECT_EQ(peer_user(accepted), geteuid());
    caller = {};
    EXPECT_EQ(peer_user(accepted), std::nullopt);
  }
}

}  // namespace
}  // namespace narrowcast::net
