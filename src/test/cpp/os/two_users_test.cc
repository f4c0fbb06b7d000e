#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <future>

#include "net/talk.h"
#include "net/world.h"
#include "os/other_hosts.h"

namespace narrowcast::net {
namespace {

using namespace os;

/// A listener at loopback, and callers, of which one side may have another user.
class TwoUsers : public testing::Test {
 protected:
  static constexpr uid_t kOther = 54321;

  /// Unlike the C library's function, the system call changes the calling thread alone.
  static bool become(uid_t user) { return syscall(SYS_setresuid, -1, user, -1) == 0; }

  void SetUp() override {
    if (geteuid() != 0 || !std::async(std::launch::async, become, kOther).get()) {
      GTEST_SKIP() << "needs root, to be two users";
    }
  }

  /// Serves a listener while `call` runs. Returns its error, and sets `admitted`.
  template <class Call>
  std::string meet(const std::string& key, uid_t owner, uid_t caller, const Call& call) {
    std::promise<Address> address;
    std::atomic<bool> is_over{false};
    auto server = std::async(std::launch::async, [&] {
      become(owner);
      Listener listener({key});
      address.set_value(listener.listen(Address::resolve({"127.0.0.1", 0}).front(), !key.empty()));
      size_t count = 0;
      while (!is_over) {
        std::vector<Event> events = listener.events();
        a_minute().nap(events.data(), events.size());
        count += listener.admit().size();
      }
      return count;
    });
    std::string error = std::async(std::launch::async, [&]() -> std::string {
                          become(caller);
                          try {
                            call(address.get_future().get());
                          } catch (const Error& refusal) {
                            return refusal.what();
                          }
                          return "";
                        }).get();
    is_over = true;
    admitted = server.get();
    return error;
  }

  std::string dial_with(const std::string& key, uid_t listener, uid_t caller) {
    return meet(key, listener, caller, [&](const Address& address) {
      dial({address}, {key}, a_minute(), [](const Descriptor&) { return Introduction::of(0); });
    });
  }

  size_t admitted = 0;
};

TEST_F(TwoUsers, WithNoTokenARankRefusesAnotherUsersRendezvous) {
  const bool knows_whose = reaches_other_hosts();
  EXPECT_SAYS(dial_with("", 0, kOther),
              knows_whose ? "another user (uid 0, not 54321)" : "another user");
  EXPECT_EQ(admitted, 0U);
  EXPECT_SAYS(dial_with("", kOther, 0),
              knows_whose ? "another user (uid 54321, not 0)" : "another user");
  EXPECT_EQ(admitted, 0U);
  EXPECT_EQ(dial_with("", kOther, kOther), "");
  EXPECT_EQ(admitted, 1U);
}

TEST_F(TwoUsers, WithNoTokenARendezvousRefusesARankThatDoesNotCheck) {
  if (!reaches_other_hosts()) GTEST_SKIP() << "a proof of the user's secret cannot be left out";
  const std::string error = meet("", 0, kOther, [](const Address& address) {
    // The socket keeps its owner, while the caller's own check passes.
    dial({address}, {""}, a_minute(), [](const Descriptor&) {
      if (geteuid() == 0) fail(NCAST_COLLECTIVE_FAILED, "refused, and calls again as root");
      become(0);
      return Introduction::of(0);
    });
  });
  EXPECT_NE(error, "");
  EXPECT_EQ(admitted, 0U);
}

TEST_F(TwoUsers, WithATokenTheyMeet) {
  EXPECT_EQ(dial_with("secret", 0, kOther), "");
  EXPECT_EQ(admitted, 1U);
}

}  // namespace
}  // namespace narrowcast::net
