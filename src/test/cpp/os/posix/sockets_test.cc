#include <sys/socket.h>

#include <filesystem>

#include "net/talk.h"
#include "net/world.h"

namespace narrowcast::os {
namespace {

class SocketFile : public testing::Test {
 protected:
  const Address address = Address::abstract("test-" + to_hex(random_nonce()));
  const std::filesystem::path path = address.to_string();
};

TEST_F(SocketFile, IsItsUsersAloneAndEndsWithItsListener) {
  {
    const Descriptor listener = listen_at(address);
    EXPECT_TRUE(std::filesystem::is_socket(path));
    EXPECT_EQ(std::filesystem::status(path.parent_path()).permissions(),
              std::filesystem::perms::owner_all);
  }
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_EQ(net::error_of([&] { connect_to_any({address}, net::a_minute()); }),
            "Connection refused");
}

TEST_F(SocketFile, OfALiveListenerIsLeftAloneAndUndisturbed) {
  const Descriptor listener = listen_at(address);
  EXPECT_SAYS(net::error_of([&] { listen_at(address); }), "already in use");
  EXPECT_FALSE(accept_from(listener));
  const Descriptor caller = connect_to_any({address}, net::a_minute());
  EXPECT_TRUE(accept_from(listener));
}

TEST_F(SocketFile, OfAKilledListenerIsReplaced) {
  listen_at(address);  // This makes the folder.
  {
    const Descriptor killed(socket(AF_UNIX, SOCK_STREAM, 0), "opening a socket");
    ASSERT_EQ(bind(killed.get(), address.raw(), address.length()), 0);
  }
  ASSERT_TRUE(std::filesystem::exists(path));
  const Descriptor listener = listen_at(address);
  EXPECT_TRUE(connect_to_any({address}, net::a_minute()));
}

}  // namespace
}  // namespace narrowcast::os
