/* Communicators that shrink and grow, with no real NCCL. */
#include <pthread.h>

#include "harness.h"

static ncclComm_t without(ncclComm_t comm, int excluded, int flags) {
  ncclComm_t shrunk = NULL;
  OK(ncclCommShrink(comm, &excluded, 1, &shrunk, NULL, flags));
  return shrunk;
}

TEST(a_shrink_leaves_out_a_living_rank_and_the_parent_goes_on, 4) {
  ncclComm_t comm = join(job);
  if (job->rank != 1) {
    ncclComm_t shrunk = without(comm, 1, 0);
    expect_place(shrunk, job->rank == 0 ? 0 : job->rank - 1, 3);
    EXPECT(sum_over(shrunk, 1 << job->rank) == 13);
    OK(ncclCommDestroy(shrunk));
  }
  EXPECT(sum_over(comm, 1 << job->rank) == 15);
  OK(ncclCommDestroy(comm));
}

TEST(after_a_death_the_parent_of_a_shrink_reports_no_error, 3) {
  ncclComm_t comm = join(job);
  meet();
  if (job->rank == 0) die();
  FAILS(await_async_error(comm), ncclRemoteError, "rank 0");
  ncclComm_t shrunk = without(comm, 0, 0);
  expect_place(comm, job->rank, 3);
  OK(ncclCommDestroy(comm));
  expect_place(shrunk, job->rank - 1, 2);
  EXPECT(sum_over(shrunk, job->rank) == 3);
  OK(ncclCommDestroy(shrunk));
}

static void* sum_in_vain(void* comm) {
  int value = 0;
  FAILS(ncclAllReduce(&value, &value, 1, ncclInt32, ncclSum, comm, NULL), ncclRemoteError, "abort");
  return NULL;
}

TEST(a_shrink_can_first_end_the_calls_that_wait_for_a_silent_rank, 3) {
  ncclComm_t comm = join(job);
  meet();
  if (job->rank != 2) {
    pthread_t caller;
    EXPECT(pthread_create(&caller, NULL, sum_in_vain, comm) == 0);
    nap();
    ncclComm_t shrunk = without(comm, 2, NCCL_SHRINK_ABORT);
    pthread_join(caller, NULL);
    EXPECT(sum_over(shrunk, 5) == 10);
    OK(ncclCommDestroy(shrunk));
  }
  meet();
  OK(ncclCommAbort(comm));
}

TEST(a_shrink_does_not_drop_a_rank_that_was_to_go_on, 3) {
  ncclComm_t comm = join(job);
  meet();
  if (job->rank != 0) die();
  ncclComm_t shrunk = NULL;
  FAILS(ncclCommShrink(comm, (int[]){0}, 1, &shrunk, NULL, 0), ncclInvalidArgument,
        "must not call");
  FAILS(ncclCommShrink(comm, (int[]){3}, 1, &shrunk, NULL, 0), ncclInvalidArgument, "0 to 2");
  FAILS(ncclCommShrink(comm, (int[]){1}, 1, &shrunk, NULL, 0), ncclRemoteError, "only 1 of the 2");
  EXPECT(shrunk == NULL);
  OK(ncclCommAbort(comm));
}

TEST(a_revoked_communicator_can_be_split, 3) {
  ncclComm_t comm = join(job);
  meet();
  OK(ncclCommRevoke(comm, 0));
  expect_place(comm, job->rank, 3);
  ncclComm_t part = NULL;
  OK(ncclCommSplit(comm, job->rank / 2, 0, &part, NULL));
  OK(ncclCommDestroy(comm));
  EXPECT(sum_over(part, 1) == (job->rank < 2 ? 2 : 1));
  OK(ncclCommDestroy(part));
}

TEST(a_communicator_grows_by_a_rank_that_has_its_id, 3) {
  ncclComm_t all = join(job);
  ncclComm_t pair = NULL;
  OK(ncclCommSplit(all, job->rank < 2 ? 0 : NCCL_SPLIT_NOCOLOR, 0, &pair, NULL));
  ncclUniqueId id;
  if (job->rank == 1) OK(ncclCommGetUniqueId(pair, &id));
  OK(ncclBcast(&id, sizeof id, ncclUint8, 1, all, NULL));
  ncclComm_t grown = NULL;
  if (pair != NULL) {
    FAILS(ncclCommGrow(pair, 2, NULL, -1, &grown, NULL), ncclInvalidArgument, "cannot grow to 2");
    FAILS(ncclCommGrow(pair, 3, NULL, -1, &grown, NULL), ncclInvalidArgument, "gave a unique id");
  }
  OK(ncclCommGrow(pair, 3, job->rank == 0 ? NULL : &id, pair != NULL ? -1 : 2, &grown, NULL));
  expect_place(grown, job->rank, 3);
  EXPECT(sum_over(grown, job->rank) == 3);
  OK(ncclCommDestroy(grown));
  OK(ncclCommDestroy(pair));
  OK(ncclCommDestroy(all));
}
