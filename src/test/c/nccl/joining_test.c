/* Unique ids, NCCL_COMM_ID, and communicators that do not block. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

static int resources_held(void) {
  return entries_in("/proc/self/fd") + entries_in("/proc/self/task");
}

static ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclInternalError;
  OK(ncclCommGetAsyncError(comm, &state));
  return state;
}

static ncclResult_t outcome_of(ncclComm_t comm) {
  while (state_of(comm) == ncclInProgress) nap();
  return state_of(comm);
}

static ncclComm_t start_joining(const Job* job, int size) {
  ncclConfig_t config = default_config();
  config.blocking = 0;
  ncclComm_t comm = NULL;
  EXPECT(ncclCommInitRankConfig(&comm, size, job->id, job->rank, &config) == ncclInProgress);
  return comm;
}

TEST(unused_ids_hold_nothing_of_their_own_and_can_be_used_at_once, 1) {
  enum { IDS = 100, USED = 3 };
  ncclUniqueId ids[IDS];
  OK(ncclGetUniqueId(&ids[0]));
  const int held = resources_held();
  for (int i = 1; i < IDS; ++i) OK(ncclGetUniqueId(&ids[i]));
  EXPECT(resources_held() == held);

  ncclComm_t comms[USED][2];
  int values[USED][2];
  OK(ncclGroupStart());
  for (int i = 0; i < 2 * USED; ++i)
    OK(ncclCommInitRank(&comms[i / 2][i % 2], 2, ids[i / 2], i % 2));
  OK(ncclGroupEnd());
  OK(ncclGroupStart());
  for (int i = 0; i < 2 * USED; ++i) {
    int* const value = &values[i / 2][i % 2];
    *value = 1 << i;
    OK(ncclAllReduce(value, value, 1, ncclInt32, ncclSum, comms[i / 2][i % 2], NULL));
    OK(ncclCommDestroy(comms[i / 2][i % 2]));
  }
  OK(ncclGroupEnd());
  for (int i = 0; i < USED; ++i) EXPECT(values[i][0] == 3 << 2 * i && values[i][1] == 3 << 2 * i);
}

static int free_port(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t bytes = sizeof address;
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT(bind(probe, (struct sockaddr*)&address, bytes) == 0);
  EXPECT(getsockname(probe, (struct sockaddr*)&address, &bytes) == 0);
  close(probe);
  return ntohs(address.sin_port);
}

TEST(with_an_address_each_rank_makes_its_own_id, 3) {
  ncclComm_t comm = join(job);
  const int port = sum_over(comm, job->rank == 0 ? free_port() : 0);
  OK(ncclCommDestroy(comm));
  char address[32];
  snprintf(address, sizeof address, "127.0.0.1:%d", port);
  setenv("NCCL_COMM_ID", address, 1);
  for (int turn = 0; turn < 3; ++turn) {
    if (turn == 2) setenv("NARROWCAST_TOKEN", "a shared secret", 1);
    // The rank that listens comes last.
    if (job->rank == 0) nap();
    ncclUniqueId own;
    OK(ncclGetUniqueId(&own));
    OK(ncclCommInitRank(&comm, job->size, own, job->rank));
    EXPECT(sum_over(comm, job->rank) == 3);
    OK(ncclCommDestroy(comm));
  }
}

TEST(an_address_beyond_loopback_needs_a_token, 1) {
  ncclUniqueId id;
  ncclComm_t comm = NULL;
  // Every interface, which is refused before anything listens or calls.
  setenv("NCCL_COMM_ID", "0.0.0.0:29400", 1);
  OK(ncclGetUniqueId(&id));
  FAILS(ncclCommInitRank(&comm, 2, id, 0), ncclInvalidArgument, "NARROWCAST_TOKEN");
  setenv("NCCL_COMM_ID", "localhost", 1);
  FAILS(ncclGetUniqueId(&id), ncclInvalidArgument, "not HOST:PORT");
}

TEST(an_init_that_does_not_block_can_be_aborted_and_leaves_nothing, 1) {
  const int descriptors = entries_in("/proc/self/fd");
  ncclComm_t comm = start_joining(job, 2);
  for (int i = 0; i < 5; ++i) nap();
  EXPECT(state_of(comm) == ncclInProgress);
  OK(ncclCommAbort(comm));
  EXPECT(entries_in("/proc/self/fd") == descriptors);
  ncclResult_t state = ncclSuccess;
  FAILS(ncclCommGetAsyncError(comm, &state), ncclInvalidArgument, "is not open");
}

TEST(its_failure_shows_as_its_state, 1) {
  setenv("NARROWCAST_TIMEOUT", "0.1", 1);
  ncclComm_t comm = start_joining(job, 2);
  FAILS(outcome_of(comm), ncclRemoteError, "rank 1 never joined");
  int size = 0;
  FAILS(ncclCommCount(comm, &size), ncclRemoteError, "rank 1 never joined");
  OK(ncclCommDestroy(comm));
}

TEST(a_communicator_that_does_not_block_is_in_progress_until_its_peers_come, 2) {
  if (job->rank == 1) meet();
  ncclComm_t comm = start_joining(job, 2);
  if (job->rank == 0) {
    EXPECT(state_of(comm) == ncclInProgress);
    meet();
  }
  OK(outcome_of(comm));

  ncclComm_t part = NULL;
  if (job->rank == 1) meet();
  EXPECT(ncclCommSplit(comm, 0, -job->rank, &part, NULL) == ncclInProgress);
  if (job->rank == 0) {
    EXPECT(state_of(comm) == ncclInProgress && state_of(part) == ncclInProgress);
    meet();
  }
  OK(outcome_of(comm));
  expect_place(part, 1 - job->rank, 2);
  EXPECT(sum_over(part, 2) == 4);
  EXPECT(ncclCommFinalize(part) == ncclInProgress);
  OK(outcome_of(part));
  OK(ncclCommDestroy(part));
  OK(ncclCommDestroy(comm));
}

TEST(aborting_a_parent_ends_a_split_that_waits, 2) {
  ncclComm_t comm = start_joining(job, 2);
  OK(outcome_of(comm));
  meet();
  if (job->rank == 0) {
    ncclComm_t part = NULL;
    EXPECT(ncclCommSplit(comm, 0, 0, &part, NULL) == ncclInProgress);
    nap();
    OK(ncclCommAbort(comm));
    EXPECT(outcome_of(part) != ncclSuccess);
    OK(ncclCommAbort(part));
  }
  meet();
  OK(ncclCommAbort(comm));
}

TEST(the_variable_unblocks_a_group_of_inits, 1) {
  setenv("NCCL_COMM_BLOCKING", "0", 1);
  ncclComm_t comms[2];
  OK(ncclGroupStart());
  for (int rank = 0; rank < 2; ++rank) OK(ncclCommInitRank(&comms[rank], 2, job->id, rank));
  EXPECT(ncclGroupEnd() == ncclInProgress);
  // A call that comes early waits.
  for (int rank = 0; rank < 2; ++rank) expect_place(comms[rank], rank, 2);
  for (int rank = 0; rank < 2; ++rank) OK(ncclCommDestroy(comms[rank]));
}
