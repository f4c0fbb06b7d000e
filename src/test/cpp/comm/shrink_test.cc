#include <future>

#include "comm/communicator.h"
#include "net/talk.h"
#include "net/world.h"

namespace narrowcast::collective {
namespace {

using namespace std::chrono_literals;
using net::error_of;
using Owner = std::unique_ptr<Communicator>;

class Shrinks : public testing::TestWithParam<net::Transport> {
 protected:
  static constexpr int kRanks = 5;

  void open(int rank, std::vector<net::Contact> contacts, os::Clock::duration timeout = 60s) {
    ranks[rank] = std::make_unique<Communicator>(
        bootstrap::Membership(rank, std::move(contacts), world.network(), world.take_listener(rank),
                              timeout),
        "");
  }

  void open_all(os::Clock::duration timeout = 60s) {
    for (int rank = 0; rank < kRanks; ++rank) open(rank, world.contacts(), timeout);
    on({0, 1, 2, 3, 4}, [](Owner& rank) { rank->mesh().connect(net::a_minute()); });
  }

  template <class Body>
  void on(const std::vector<int>& chosen, const Body& body) {
    std::vector<std::future<void>> threads;
    threads.reserve(chosen.size());
    for (const int rank : chosen) {
      threads.push_back(std::async(std::launch::async, [&, rank] { body(ranks[rank]); }));
    }
    for (std::future<void>& thread : threads) thread.get();
  }

  /// Checks that the communicator works, and is of these former ranks.
  static void expect_company(Communicator& shrunk, int former, const std::vector<int>& company) {
    EXPECT_EQ(shrunk.all_gather(former), company);
    EXPECT_EQ(shrunk.ancestry().former_ranks, company);
  }

  net::World world{kRanks, GetParam()};
  std::array<Owner, kRanks> ranks;
};

INSTANTIATE_TEST_SUITE_P(EachTransport, Shrinks,
                         testing::Values(net::Transport::kSharedMemory, net::Transport::kTcp));

TEST_P(Shrinks, LeaveOutRanksThatHaveClosedAndTellWhoFinishedWhat) {
  open_all();
  on({0, 1, 2, 3, 4}, [](Owner& rank) { rank->all_gather(0); });
  ranks[0].reset();
  ranks[3].reset();
  on({1, 2, 4}, [](Owner& rank) {
    const int former = rank->rank();
    // Rank 4 has not even begun the call that the others fail in.
    if (former != 4) {
      EXPECT_NE(error_of([&] { rank->all_gather(0); }), "");
    }
    rank = rank->shrink({}, {});
    expect_company(*rank, former, {1, 2, 4});
    EXPECT_EQ(rank->ancestry().finished_calls, (std::vector<int64_t>{1, 1, 1}));
  });
}

TEST_P(Shrinks, OfAHealthyCommunicatorLeaveItUsableHoweverOftenAndWhomeverTheyExclude) {
  open_all();
  for (const int excluded : {0, 3, 0}) {
    std::vector<int> rest = {0, 1, 2, 3, 4};
    rest.erase(rest.begin() + excluded);
    on(rest,
       [&](Owner& rank) { expect_company(*rank->shrink({excluded}, {}), rank->rank(), rest); });
  }
  on({0, 1, 2, 3, 4}, [](Owner& rank) {
    EXPECT_EQ(rank->all_gather(rank->rank()), (std::vector{0, 1, 2, 3, 4}));
  });
}

TEST_P(Shrinks, ARankThatWasLeftOutIsToldSoAfterTheOthersHaveClosedItsCommunicator) {
  // The others cannot get in at rank 4, so for all they know it is alive.
  std::vector<net::Contact> mistaken = world.contacts();
  mistaken[4].secret = {};
  for (const int rank : {0, 1, 2, 3}) open(rank, mistaken);
  open(4, world.contacts());
  for (int generation = 0; generation < 3; ++generation) {
    on({0, 1, 2, 3}, [](Owner& rank) { rank = rank->shrink({}, {}); });
  }
  EXPECT_EQ(ranks[0]->size(), 4);
  EXPECT_SAYS(error_of([&] { ranks[4]->shrink({}, {}); }), "it takes a majority");
  EXPECT_SAYS(error_of([&] { ranks[4]->shrink({}, {}); }), "an earlier shrink failed");
}

TEST_P(Shrinks, WaitForALiveRankUntilTheTimeoutAndNameIt) {
  open_all(300ms);
  EXPECT_SAYS(error_of([&] { ranks[0]->shrink({1, 2}, {}); }), "waiting for ranks 3, 4");
}

}  // namespace
}  // namespace narrowcast::collective
