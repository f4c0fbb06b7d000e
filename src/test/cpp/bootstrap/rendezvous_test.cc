#include "bootstrap/rendezvous.h"

#include <gtest/gtest.h>

#include <limits>

namespace narrowcast::bootstrap {
namespace {

using Kind = Message::Kind;
using Limits = std::numeric_limits<int64_t>;
using net::Stream;

/// Ranks that have the token, but do not keep to the protocol.
class UnrulyRank : public testing::Test {
 protected:
  Stream apply(int rank, int size, int64_t milliseconds_left = 60'000, uint64_t world = 0) const {
    return net::dial({rendezvous.address()}, {"key"}, deadline, [&](const os::Descriptor&) {
      return net::Introduction::of(Applicant{rank, size, milliseconds_left, {}, world});
    });
  }

  std::string answer_to(Stream rank) const { return Message::read(rank, deadline).body; }

  const Rendezvous rendezvous{
      os::Address::resolve({"127.0.0.1", 0}).front(), {"key"}, Rendezvous::Lifetime::kUntilClosed};
  const os::Deadline deadline{os::Clock::now() + std::chrono::seconds(60)};
};

TEST_F(UnrulyRank, MayHaveMorePatienceThanTheClockHolds) {
  Stream first = apply(0, 2, Limits::max());
  Stream second = apply(1, 2, Limits::max());
  EXPECT_EQ(Message::read(first, deadline).kind, Kind::kContacts);
}

TEST_F(UnrulyRank, MayHaveLessPatienceThanTheClockHolds) {
  EXPECT_NE(answer_to(apply(0, 2, Limits::min())).find("rank 1 never joined"), std::string::npos);
}

TEST_F(UnrulyRank, CannotFinishAJoinThatOthersHaveYetToEnter) {
  Stream early = apply(0, 2);
  Message{Kind::kConnected, ""}.write(early, deadline);
  EXPECT_EQ(answer_to(std::move(early)), "rank 0 spoke out of turn during the join");
}

TEST_F(UnrulyRank, FailsOnlyItsOwnWorld) {
  Stream patient = apply(0, 2, 60'000, 1);
  EXPECT_NE(answer_to(apply(0, 3, 0, 2)).find("never joined"), std::string::npos);
  Stream second = apply(1, 2, 60'000, 1);
  EXPECT_EQ(Message::read(patient, deadline).kind, Kind::kContacts);
  EXPECT_NE(answer_to(apply(1, 3, 60'000, 2)).find("never joined"), std::string::npos);
}

TEST_F(UnrulyRank, IsNotConnectedByAnotherKindOfMessage) {
  Stream alone = apply(0, 1);
  EXPECT_EQ(Message::read(alone, deadline).kind, Kind::kContacts);
  Message{static_cast<Kind>(77), ""}.write(alone, deadline);
  EXPECT_EQ(answer_to(std::move(alone)), "rank 0 spoke out of turn during the join");
}

}  // namespace
}  // namespace narrowcast::bootstrap
