#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <numeric>
#include <thread>
#include <vector>

#include "abi/collective_arguments.h"
#include "narrowcast.h"

namespace narrowcast::collective {
namespace {

#define EXPECT_OK(call) EXPECT_EQ(call, NCAST_OK) << ncast_last_error()

constexpr int kRanks = 3;

/// Runs three ranks as threads, of which the parameter says how many use TCP.
class Ranks : public testing::TestWithParam<int> {
 protected:
  static void on_each(const std::function<void(ncast_comm*, int)>& body) {
    ncast_rendezvous* rendezvous = nullptr;
    ASSERT_EQ(ncast_rendezvous_open(nullptr, &rendezvous), NCAST_OK);
    std::array<std::thread, kRanks> threads;
    for (int rank = 0; rank < kRanks; ++rank) {
      ncast_comm_options options{};
      options.size = sizeof options;
      options.rendezvous = ncast_rendezvous_text(rendezvous);
      options.rank = rank;
      options.rank_count = kRanks;
      options.timeout_seconds = 60;
      options.transport = rank < GetParam() ? NCAST_TRANSPORT_TCP : NCAST_TRANSPORT_AUTO;
      threads[rank] = std::thread([options, &body] {
        ncast_comm* comm = nullptr;
        ASSERT_EQ(ncast_comm_open(&options, &comm), NCAST_OK) << ncast_last_error();
        body(comm, options.rank);
        ncast_comm_close(comm);
      });
    }
    for (std::thread& thread : threads) thread.join();
    ncast_rendezvous_close(rendezvous);
  }
};

INSTANTIATE_TEST_SUITE_P(OverTcp, Ranks, testing::Values(0, 1, kRanks));

ncast_buffer buffer_of(std::vector<float>& values) {
  return {values.data(), static_cast<int64_t>(values.size()), NCAST_FLOAT32, NCAST_CPU};
}

ncast_request request_for(int collective, const ncast_buffer* input, const ncast_buffer* output) {
  ncast_request request{};
  request.size = sizeof request;
  request.collective = collective;
  request.input = input;
  request.output = output;
  return request;
}

ncast_status barrier(ncast_comm* comm) {
  const ncast_request request = request_for(NCAST_BARRIER, nullptr, nullptr);
  return ncast_comm_run(comm, &request);
}

TEST_P(Ranks, ReduceAtEverySizeWithAndWithoutAWire) {
  on_each([](ncast_comm* comm, int rank) {
    const ncast_scheme int8{sizeof int8, NCAST_INT8, NCAST_SCALE_FLOAT32, 1, 128, nullptr, 0};
    const ncast_reduce_options wired{sizeof wired, NCAST_SUM, 0, 0, 0, nullptr, &int8};
    for (const size_t count : {0, 1, 129, 500'003}) {
      for (const bool has_wire : {false, true}) {
        std::vector<float> values(count, 127.0F * static_cast<float>(1 << rank));
        std::vector<float> residual(count);
        const ncast_buffer data = buffer_of(values);
        const ncast_buffer feedback = buffer_of(residual);
        ncast_request request = request_for(NCAST_ALL_REDUCE, &data, &data);
        request.reduction = has_wire ? &wired : nullptr;
        request.residual = has_wire ? &feedback : nullptr;
        EXPECT_OK(ncast_comm_run(comm, &request));
        EXPECT_TRUE(values == std::vector<float>(count, 127 * 7)) << count;
      }
    }
  });
}

TEST_P(Ranks, ARepeatedCallSeesEachChangeOfItsArguments) {
  on_each([](ncast_comm* comm, int rank) {
    std::vector<float> values(40);
    // More kinds of call than are remembered, and each of them several times.
    for (int call = 0; call < 400; ++call) {
      std::fill(values.begin(), values.end(), static_cast<float>(rank + 1));
      const int count = 1 + call / 4 % 20;
      const bool sums = call % 2 == 0;
      const ncast_buffer data{values.data(), count, NCAST_FLOAT32, NCAST_CPU};
      const ncast_reduce_options options{
          sizeof options, sums ? NCAST_SUM : NCAST_MAX, 0, 0, 0, nullptr, nullptr};
      ncast_request request = request_for(NCAST_ALL_REDUCE, &data, &data);
      request.reduction = &options;
      EXPECT_OK(ncast_comm_run(comm, &request));
      EXPECT_EQ(values[count - 1], sums ? 6 : 3);
      EXPECT_EQ(values[count], rank + 1);
    }
  });
}

TEST_P(Ranks, MemoryThatMovesIsPinnedOnlyWhileItIsUsed) {
  on_each([](ncast_comm* comm, int rank) {
    struct Heap {
      std::vector<float> values;
      int pins = 0;
    } heap{std::vector<float>(100'000, static_cast<float>(rank))};
    const auto pin = [](void* context) -> void* {
      Heap& heap = *static_cast<Heap*>(context);
      if (heap.pins++ == 0) heap.values = std::vector<float>(heap.values);
      return heap.values.data();
    };
    const auto unpin = [](void* context, void*) { --static_cast<Heap*>(context)->pins; };
    const auto is_pinned = [](void* context) { return static_cast<Heap*>(context)->pins; };
    const ncast_caller caller{sizeof caller, &heap, is_pinned, pin, unpin};
    const ncast_buffer data{nullptr, 100'000, NCAST_FLOAT32, NCAST_CPU};
    ncast_request request = request_for(NCAST_ALL_REDUCE, &data, &data);
    request.caller = &caller;
    if (rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    EXPECT_OK(ncast_comm_run(comm, &request));
    EXPECT_TRUE(heap.values == std::vector<float>(100'000, 3));
    EXPECT_EQ(heap.pins, 0);
  });
}

TEST_P(Ranks, AGroupMatchesInOrderAndCannotDeadlock) {
  on_each([](ncast_comm* comm, int rank) {
    std::vector<std::vector<float>> messages;
    std::vector<ncast_transfer> group;
    for (const int direction : {NCAST_SEND, NCAST_RECEIVE}) {
      for (int i = 0; i < 2 * kRanks; ++i) {
        const int value = direction == NCAST_SEND ? 10 * rank + i / kRanks : -1;
        messages.emplace_back(i < kRanks ? 1'000'000 : 1, static_cast<float>(value));
        group.push_back({buffer_of(messages.back()), direction, i % kRanks});
      }
    }
    EXPECT_OK(ncast_comm_exchange(comm, group.data(), 4 * kRanks, nullptr, nullptr));
    for (int i = 0; i < 2 * kRanks; ++i) {
      EXPECT_EQ(messages[2 * kRanks + i].back(), 10 * (i % kRanks) + i / kRanks);
    }
  });
}

TEST_P(Ranks, ANegativeColorLeavesARankOutOfASplit) {
  on_each([](ncast_comm* comm, int rank) {
    ncast_comm* part = nullptr;
    EXPECT_OK(ncast_comm_split(comm, rank == 1 ? -1 : 5, -rank, nullptr, &part));
    ASSERT_EQ(part == nullptr, rank == 1);
    if (part == nullptr) return;
    EXPECT_EQ(abi::read_communicator(part).all_gather(rank), (std::vector{2, 0}));
    ncast_comm_close(part);
  });
}

TEST_P(Ranks, AnotherThreadMayWatchAndAbort) {
  on_each([](ncast_comm* comm, int rank) {
    std::thread watcher([&] {
      ncast_comm_state state{};
      state.size = sizeof state;
      while (ncast_comm_check(comm) == NCAST_OK) {
        EXPECT_OK(ncast_comm_query(comm, &state));
        if (rank == 1 && state.calls > 20) ncast_comm_abort(comm, "enough");
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
    });
    while (barrier(comm) == NCAST_OK) continue;
    EXPECT_NE(std::string(ncast_last_error()).find("rank 1 aborted: enough"), std::string::npos);
    watcher.join();
  });
}

TEST_P(Ranks, ASelectorMayPickAnAddedAlgorithm) {
  on_each([](ncast_comm* comm, int) {
    EXPECT_OK(barrier(comm));
    Communicator& communicator = abi::read_communicator(comm);
    int runs = 0;
    communicator.algorithms().add({"counted", Collective::kBarrier, false,
                                   UsersAlgorithm{[&](Communicator&, const Request&) { ++runs; }}});
    communicator.set_selector([&](const Request&) { return runs < 2 ? "counted" : nullptr; });
    for (int call = 0; call < 3; ++call) EXPECT_OK(barrier(comm));
    EXPECT_EQ(runs, 2);
  });
}

TEST_P(Ranks, AFrameThatIsTooLongFailsTheCallAndIsNotRead) {
  on_each([](ncast_comm* comm, int rank) {
    if (rank == 2) return;
    std::vector<float> values(rank == 0 ? 100'000 : 1, static_cast<float>(rank));
    Communicator& communicator = abi::read_communicator(comm);
    const Transfer one_value{rank == 0, 1 - rank, values.data(), 1, &kFormats[NCAST_FLOAT32],
                             NCAST_CPU};
    if (rank == 1) {
      EXPECT_THROW(communicator.exchange({one_value}, nullptr, {}), Error);
      EXPECT_EQ(values[0], 1);
      return;
    }
    Traffic traffic;
    Channel channel(communicator.mesh(), traffic, Signature::of(one_value, rank));
    channel.send(1, {values.data()}, static_cast<int64_t>(values.size() * sizeof(float)));
    EXPECT_THROW(channel.receive(1, {values.data()}, 0), Error);
    EXPECT_NE(communicator.mesh().control().cause().find("disagree"), std::string::npos);
  });
}

TEST(Split, ARankThatCannotListenAbortsTheCommunicator) {
  net::Network network;
  net::Port port(network);
  network.advertised = std::string(1000, 'x');
  Communicator communicator({0, {port.contact}, network, std::move(port.listener), {}}, "");
  EXPECT_THROW(communicator.split(0, 0, {}), Error);
  EXPECT_THROW(communicator.check_health(), Error);
}

TEST(CollectiveAbi, RefusesNullPointers) {
  EXPECT_EQ(barrier(nullptr), NCAST_INVALID_ARGUMENT);
  EXPECT_EQ(ncast_comm_open(nullptr, nullptr), NCAST_INVALID_ARGUMENT);
  ncast_comm* alone = nullptr;
  EXPECT_OK(ncast_comm_open(nullptr, &alone));
  EXPECT_EQ(ncast_comm_run(alone, nullptr), NCAST_INVALID_ARGUMENT);
  const ncast_request request = request_for(NCAST_ALL_REDUCE, nullptr, nullptr);
  EXPECT_EQ(ncast_comm_run(alone, &request), NCAST_INVALID_ARGUMENT);
  EXPECT_EQ(ncast_comm_exchange(alone, nullptr, 1, nullptr, nullptr), NCAST_INVALID_ARGUMENT);
  EXPECT_OK(barrier(alone));
  ncast_comm_close(alone);
}

}  // namespace
}  // namespace narrowcast::collective
