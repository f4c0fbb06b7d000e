#include <stdint.h>

#include "harness.h"

enum { RANKS = 3, COUNT = 1001, ALL = RANKS * COUNT };

/* One of the second names, which are for profilers. */
extern __typeof__(ncclBcast) pncclBcast;

static int32_t item(int rank, int index) { return rank * 10000000 + index; }

static void fill(int32_t* data, int rank, int count) {
  for (int i = 0; i < count; ++i) data[i] = item(rank, i);
}

static bool holds(const int32_t* data, int rank, int first, int count) {
  for (int i = 0; i < count; ++i) {
    if (data[i] != item(rank, first + i)) return false;
  }
  return true;
}

static bool holds_from_each_rank(const int32_t* data, int first) {
  for (int rank = 0; rank < RANKS; ++rank, data += COUNT) {
    if (!holds(data, rank, first, COUNT)) return false;
  }
  return true;
}

TEST(collectives_move_each_share_to_its_place, RANKS) {
  ncclComm_t comm = join(job);
  int32_t own[ALL];
  int32_t got[ALL];
  fill(own, job->rank, ALL);
  const int start = job->rank * COUNT;
  OK(ncclAllGather(own, got, COUNT, ncclInt32, comm, NULL));
  EXPECT(holds_from_each_rank(got, 0));
  OK(ncclAlltoAll(own, got, COUNT, ncclInt32, comm, NULL));
  EXPECT(holds_from_each_rank(got, start));
  for (int root = 0; root < RANKS; ++root) {
    const bool is_root = job->rank == root;
    OK(ncclBroadcast(is_root ? own : NULL, got, COUNT, ncclInt32, root, comm, NULL));
    EXPECT(holds(got, root, 0, COUNT));
    OK(ncclScatter(is_root ? own : NULL, got, COUNT, ncclInt32, root, comm, NULL));
    EXPECT(holds(got, root, start, COUNT));
    OK(ncclGather(own, is_root ? got : NULL, COUNT, ncclInt32, root, comm, NULL));
    EXPECT(!is_root || holds_from_each_rank(got, 0));
  }
  OK(ncclCommDestroy(comm));
}

TEST(collectives_work_in_place, RANKS) {
  ncclComm_t comm = join(job);
  int32_t data[ALL];
  int32_t* share = data + (ptrdiff_t)job->rank * COUNT;
  fill(share, job->rank, COUNT);
  OK(ncclAllGather(share, data, COUNT, ncclInt32, comm, NULL));
  EXPECT(holds_from_each_rank(data, 0));
  fill(data, job->rank, ALL);
  OK(pncclBcast(data, ALL, ncclInt32, 1, comm, NULL));
  EXPECT(holds(data, 1, 0, ALL));
  OK(ncclCommDestroy(comm));
}

TEST(calls_of_no_elements_wait_for_nobody, 2) {
  ncclComm_t comm = join(job);
  if (job->rank == 0) {
    OK(ncclAllReduce(NULL, NULL, 0, ncclFloat32, ncclSum, comm, NULL));
    OK(ncclSend(NULL, 0, ncclFloat32, 1, comm, NULL));
  }
  meet();
  OK(ncclCommDestroy(comm));
}

TEST(sends_match_receives_in_order_while_another_rank_rests, RANKS) {
  ncclComm_t comm = join(job);
  int32_t data[COUNT];
  for (int turn = 0; turn < 3 && job->rank != 1; ++turn) {
    if (job->rank == 0) {
      fill(data, turn, COUNT);
      OK(ncclSend(data, COUNT, ncclInt32, 2, comm, NULL));
    } else {
      OK(ncclRecv(data, COUNT, ncclInt32, 0, comm, NULL));
      EXPECT(holds(data, turn, 0, COUNT));
    }
  }
  OK(ncclCommDestroy(comm));
}

TEST(a_grouped_ring_of_long_sends_does_not_deadlock, RANKS) {
  enum { LONG = 4000000 };
  static int32_t own[LONG];
  static int32_t got[LONG];
  int32_t echo[COUNT];
  ncclComm_t comm = join(job);
  const int before = (job->rank + RANKS - 1) % RANKS;
  fill(own, job->rank, LONG);
  OK(ncclGroupStart());
  OK(ncclSend(own, LONG, ncclInt32, (job->rank + 1) % RANKS, comm, NULL));
  OK(ncclSend(own, COUNT, ncclInt32, job->rank, comm, NULL));
  OK(ncclRecv(got, LONG, ncclInt32, before, comm, NULL));
  OK(ncclRecv(echo, COUNT, ncclInt32, job->rank, comm, NULL));
  OK(ncclGroupEnd());
  EXPECT(holds(got, before, 0, LONG) && holds(echo, job->rank, 0, COUNT));
  OK(ncclCommDestroy(comm));
}

TEST(buffers_of_a_group_may_overlap, RANKS) {
  enum { LONG = 1000000 };
  static int32_t data[LONG + COUNT];
  ncclComm_t comm = join(job);
  const int before = (job->rank + RANKS - 1) % RANKS;
  const int after = (job->rank + 1) % RANKS;
  fill(data, job->rank, LONG);
  OK(ncclGroupStart());
  OK(ncclRecv(data + COUNT, LONG, ncclInt32, before, comm, NULL));
  OK(ncclSend(data, LONG, ncclInt32, after, comm, NULL));
  OK(ncclGroupEnd());
  EXPECT(holds(data, job->rank, 0, COUNT) && holds(data + COUNT, before, 0, LONG));

  // Of two receives into one place, the later stays.
  int32_t own[COUNT];
  fill(own, job->rank, COUNT);
  OK(ncclGroupStart());
  OK(ncclRecv(data, COUNT, ncclInt32, before, comm, NULL));
  OK(ncclRecv(data + 1, COUNT, ncclInt32, after, comm, NULL));
  OK(ncclSend(own, COUNT, ncclInt32, before, comm, NULL));
  OK(ncclSend(own, COUNT, ncclInt32, after, comm, NULL));
  OK(ncclGroupEnd());
  EXPECT(holds(data, before, 0, 1) && holds(data + 1, after, 0, COUNT));
  OK(ncclCommDestroy(comm));
}

TEST(each_collective_takes_a_configuration, RANKS) {
  ncclComm_t comm = join(job);
  ncclCollConfig_t config = default_call_config();
  config.maxCTAs = 2;
  int32_t own[ALL];
  int32_t got[ALL];
  fill(own, job->rank, ALL);
  const int start = job->rank * COUNT;
  const bool is_root = job->rank == 1;
  OK(ncclAllGatherConfig(own, got, COUNT, ncclInt32, comm, NULL, &config));
  EXPECT(holds_from_each_rank(got, 0));
  OK(ncclAlltoAllConfig(own, got, COUNT, ncclInt32, comm, NULL, &config));
  EXPECT(holds_from_each_rank(got, start));
  OK(ncclGatherConfig(own, got, COUNT, ncclInt32, 1, comm, NULL, &config));
  EXPECT(!is_root || holds_from_each_rank(got, 0));
  OK(ncclBroadcastConfig(own, got, COUNT, ncclInt32, 1, comm, NULL, &config));
  EXPECT(holds(got, 1, 0, COUNT));
  OK(ncclScatterConfig(own, got, COUNT, ncclInt32, 1, comm, NULL, &config));
  EXPECT(holds(got, 1, start, COUNT));
  OK(ncclAllReduceConfig(own, got, COUNT, ncclInt32, ncclMax, comm, NULL, NULL));
  EXPECT(holds(got, 2, 0, COUNT));
  OK(ncclReduceConfig(own, got, COUNT, ncclInt32, ncclMin, 1, comm, NULL, &config));
  EXPECT(holds(got, is_root ? 0 : 2, 0, COUNT));
  OK(ncclReduceScatterConfig(own, got, COUNT, ncclInt32, ncclMax, comm, NULL, &config));
  EXPECT(holds(got, 2, start, COUNT));
  config.magic = 0;
  FAILS(ncclAllGatherConfig(own, got, COUNT, ncclInt32, comm, NULL, &config), ncclInvalidArgument,
        "NCCL_COLLCONFIG_INITIALIZER");
  OK(ncclCommDestroy(comm));
}

TEST(nested_groups_run_at_the_outermost_end, 2) {
  ncclComm_t comm = join(job);
  const int peer = 1 - job->rank;
  int32_t sum = 1;
  int32_t got = -1;
  OK(ncclGroupStart());
  // The ranks put the transfers on different sides of the collective.
  if (job->rank == 0) OK(ncclRecv(&got, 1, ncclInt32, peer, comm, NULL));
  OK(ncclGroupStart());
  OK(ncclAllReduce(&sum, &sum, 1, ncclInt32, ncclSum, comm, NULL));
  OK(ncclSend(&job->rank, 1, ncclInt32, peer, comm, NULL));
  OK(ncclGroupEnd());
  if (job->rank == 1) OK(ncclRecv(&got, 1, ncclInt32, peer, comm, NULL));
  EXPECT(sum == 1 && got == -1);
  OK(ncclGroupEnd());
  EXPECT(sum == 2 && got == peer);
  FAILS(ncclGroupEnd(), ncclInvalidUsage, "no group to end");
  OK(ncclCommDestroy(comm));
}

TEST(a_group_may_list_its_communicators_in_any_order, 2) {
  ncclComm_t comms[2] = {join(job)};
  OK(ncclCommSplit(comms[0], 0, 0, &comms[1], NULL));
  int32_t sums[] = {1, 10};
  OK(ncclGroupStart());
  for (int i = 0; i < 2; ++i) {
    const int which = (i + job->rank) % 2;
    OK(ncclAllReduce(&sums[which], &sums[which], 1, ncclInt32, ncclSum, comms[which], NULL));
  }
  OK(ncclGroupEnd());
  EXPECT(sums[0] == 2 && sums[1] == 20);
  for (int i = 0; i < 2; ++i) OK(ncclCommDestroy(comms[i]));
}

TEST(a_refused_call_voids_its_group_and_nothing_else, 2) {
  ncclComm_t comm = join(job);
  int32_t sum = 1;
  OK(ncclGroupStart());
  OK(ncclAllReduce(&sum, &sum, 1, ncclInt32, ncclSum, comm, NULL));
  FAILS(ncclSend(&sum, 1, ncclInt32, 2, comm, NULL), ncclInvalidArgument, "the peer is 2");
  FAILS(ncclGroupEnd(), ncclInvalidArgument, "the peer is 2");
  EXPECT(sum == 1);
  OK(ncclAllReduce(&sum, &sum, 1, ncclInt32, ncclSum, comm, NULL));
  EXPECT(sum == 2);
  OK(ncclCommDestroy(comm));
}
