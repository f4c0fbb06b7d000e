#include "net/connector.h"

#include <gtest/gtest.h>

#include <random>

#include "net/world.h"

namespace narrowcast::net {
namespace {

/// A rank whose connector the test advances step by step.
struct Rank {
  Rank(World& world, int rank)
      : directory(world.directory(rank)),
        connector(directory, world.take_listener(rank), World::slot_bytes) {}

  void advance() {
    for (Connector::Outcome& outcome : connector.advance()) {
      if (outcome.link) links.push_back(std::move(outcome.link));
      if (!outcome.error.empty()) errors.push_back(outcome.error);
    }
  }

  Directory directory;
  Connector connector;
  std::vector<std::unique_ptr<Link>> links;
  std::vector<std::string> errors;
};

bool carries_a_frame(Link& sender, Link& receiver) {
  sender.send({{std::byte{7}}, 0}, nullptr);
  for (const os::Deadline deadline = a_minute(); receiver.peek() == nullptr;) {
    if (deadline.has_passed() || receiver.peer() != Link::Peer::kPresent) return false;
  }
  return receiver.peek()->tag[0] == std::byte{7};
}

class Connectors : public testing::TestWithParam<Transport> {};

INSTANTIATE_TEST_SUITE_P(EachTransport, Connectors,
                         testing::Values(Transport::kSharedMemory, Transport::kTcp));

TEST_P(Connectors, TwoRanksThatCallEachOtherAtOnceGetOneLink) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    World world(2, GetParam());
    std::array<Rank, 2> ranks = {Rank(world, 0), Rank(world, 1)};
    // The second call starts at any point of the first, and the ranks take steps in any order.
    const int first = seed % 2;
    ranks[first].connector.call(1 - first, Purpose::kData);
    for (int step = 0; step < seed / 2 % 10; ++step) ranks[random() % 2].advance();
    ranks[1 - first].connector.call(first, Purpose::kData);
    const os::Deadline deadline = a_minute();
    while (ranks[0].connector.is_calling() || ranks[1].connector.is_calling()) {
      ASSERT_FALSE(deadline.has_passed());
      ranks[random() % 2].advance();
    }
    for (const Rank& rank : ranks) {
      ASSERT_EQ(rank.links.size(), 1U);
      EXPECT_EQ(rank.errors, std::vector<std::string>());
    }
    EXPECT_TRUE(carries_a_frame(*ranks[0].links[0], *ranks[1].links[0]));
    EXPECT_TRUE(carries_a_frame(*ranks[1].links[0], *ranks[0].links[0]));
  }
}

TEST_P(Connectors, ACallToARankThatHasLeftEndsInAnError) {
  World world(2, GetParam());
  Rank rank(world, 0);
  rank.connector.call(1, Purpose::kData);
  rank.advance();
  world.take_listener(1);
  for (const os::Deadline deadline = a_minute(); rank.connector.is_calling(); rank.advance()) {
    ASSERT_FALSE(deadline.has_passed());
  }
  EXPECT_EQ(rank.errors, std::vector<std::string>{"Connection refused"});
}

}  // namespace
}  // namespace narrowcast::net
