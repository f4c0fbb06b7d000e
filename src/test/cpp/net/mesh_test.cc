#include "net/mesh.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <future>

#include "net/talk.h"
#include "net/world.h"

namespace narrowcast::net {
namespace {

using namespace std::chrono_literals;

/// Enough ranks that some, such as 6 and 10, are not neighbours.
class Meshes : public testing::TestWithParam<Transport> {
 protected:
  static constexpr int kRanks = 12;

  void open(int rank, os::Clock::duration timeout = 60s) {
    meshes[rank] = std::make_unique<Mesh>(world.directory(rank), world.take_listener(rank),
                                          World::slot_bytes, timeout);
  }

  void connect() {
    for (int rank = 0; rank < kRanks; ++rank) {
      if (!meshes[rank]) open(rank);
    }
    on_each([](Mesh& mesh) { mesh.connect(a_minute()); });
  }

  template <class Body>
  void on_each(const Body& body) {
    std::vector<std::future<void>> ranks;
    for (const auto& mesh : meshes) {
      ranks.push_back(std::async(std::launch::async, [&] { body(*mesh); }));
    }
    for (std::future<void>& rank : ranks) rank.get();
  }

  std::future<std::string> wait_in_vain(int rank, int peer) {
    return std::async(std::launch::async, [this, rank, peer] {
      return error_of([&] { receive(*meshes[rank], peer); });
    });
  }

  World world{kRanks, GetParam()};
  std::array<std::unique_ptr<Mesh>, kRanks> meshes;
};

INSTANTIATE_TEST_SUITE_P(EachTransport, Meshes,
                         testing::Values(Transport::kSharedMemory, Transport::kTcp));

TEST_P(Meshes, AllExchangeAtOnceAndMayCloseAsSoonAsTheyAreDone) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/dev/fd"), {});
  };
  const auto with_listeners = descriptors();
  connect();
  on_each([&](Mesh& mesh) {
    const int rank = mesh.rank();
    for (int peer = 0; peer < kRanks; ++peer) {
      if (peer != rank) send(mesh, peer, std::vector(1 + 500 * peer, rank));
    }
    for (int peer = 0; peer < kRanks; ++peer) {
      if (peer == rank) continue;
      EXPECT_TRUE(receive(mesh, peer) == std::vector(1 + 500 * rank, peer));
    }
    mesh.finish();
    mesh.check_health();
    meshes[rank].reset();
  });
  EXPECT_EQ(descriptors(), with_listeners - kRanks);
}

TEST_P(Meshes, AFrameWaitsForItsReaderAfterItsSenderHasClosed) {
  connect();
  send(*meshes[6], 10, {42});
  meshes[6]->finish();
  meshes[6].reset();
  EXPECT_EQ(receive(*meshes[10], 6), std::vector{42});
  EXPECT_SAYS(wait_in_vain(10, 6).get(), "closed its communicator while rank 10 waited");
}

TEST_P(Meshes, ARankThatClosedBeforeAnyLinkIsNamed) {
  connect();
  meshes[6].reset();
  EXPECT_SAYS(wait_in_vain(10, 6).get(), "rank 10 cannot reach rank 6");
}

TEST_P(Meshes, AFailureReachesEveryRank) {
  connect();
  on_each([&](Mesh& mesh) {
    if (mesh.rank() == 6) return mesh.control().fail("enough");
    EXPECT_EQ(error_of([&] { receive(mesh, mesh.rank() == 0 ? 1 : 0); }), "enough");
  });
}

TEST_P(Meshes, AFailureReachesAWaiterThoughAllBetweenThemHaveClosed) {
  connect();
  for (int rank = 0; rank < kRanks; ++rank) {
    if (rank != 6 && rank != 10) meshes[rank].reset();
  }
  meshes[6]->control().fail("enough");
  EXPECT_EQ(wait_in_vain(10, 6).get(), "enough");
}

TEST_P(Meshes, ATimeoutBlamesTheEndOfTheChainOfWaits) {
  open(10, 2s);
  connect();
  std::future<std::string> middle = wait_in_vain(6, 8);
  const std::string cause = wait_in_vain(10, 6).get();
  EXPECT_SAYS(cause, "which waits for rank 8");
  EXPECT_EQ(middle.get(), cause);
}

TEST_P(Meshes, WatchingARankThatHasDiedEndsWithoutATimeout) {
  open(0);
  open(1);
  meshes[1]->watch({0}, a_minute());
  {
    // Rank 11 greets rank 0 alone, and then vanishes.
    const Directory directory = world.directory(11);
    Connector dying(directory, world.take_listener(11), World::slot_bytes);
    dying.call(0, Purpose::kControl);
    std::vector<Connector::Outcome> outcomes;
    for (const os::Deadline deadline = a_minute(); outcomes.empty(); outcomes = dying.advance()) {
      ASSERT_FALSE(deadline.has_passed());
    }
    NoticeStream(std::move(outcomes.front().stream)).tell({Notice::Kind::kHello});
  }
  for (const int rank : {1, 0}) {
    EXPECT_EQ(error_of([&] { meshes[rank]->watch({11}, {os::Clock::now() + 10s}); }), "");
  }
  EXPECT_EQ(meshes[1]->control().dead_peer(), 11);
}

TEST(Port, WithNoTokenStillNeedsTheSecretThatOnlyTheRendezvousTells) {
  World world(2, Transport::kTcp);
  const Mesh mesh(world.directory(0), world.take_listener(0), World::slot_bytes, {});
  const auto call_without_secret = [&] {
    dial(os::Address::resolve({"127.0.0.1", world.contacts()[0].port}), {""}, a_minute(),
         [](const os::Descriptor&) { return Introduction::of(1); });
  };
  EXPECT_SAYS(error_of(call_without_secret), "has another token");
}

}  // namespace
}  // namespace narrowcast::net
