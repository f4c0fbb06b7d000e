#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness.h"

/* One thread drives all the ranks. */
static void expect_grouped_sum_and_destroy(ncclComm_t* comms, int size) {
  int values[] = {1, 1, 1, 1};
  OK(ncclGroupStart());
  for (int rank = 0; rank < size; ++rank) {
    expect_place(comms[rank], rank, size);
    OK(ncclAllReduce(&values[rank], &values[rank], 1, ncclInt32, ncclSum, comms[rank], NULL));
    OK(ncclCommDestroy(comms[rank]));
  }
  OK(ncclGroupEnd());
  for (int rank = 0; rank < size; ++rank) EXPECT(values[rank] == size);
}

TEST(the_library_says_what_it_is, 1) {
  int version = 0;
  OK(ncclGetVersion(&version));
  EXPECT(version == 23203);
  EXPECT(strcmp(ncclGetErrorString((ncclResult_t)0x4E43), "narrowcast") == 0);
  EXPECT(strstr(ncclGetErrorString(ncclInvalidArgument), "argument") != NULL);
  EXPECT(strstr(ncclGetErrorString((ncclResult_t)99), "not a known") != NULL);
  EXPECT(strcmp(ncclGetLastError(NULL), "") == 0);
  ncclResetDebugInit();
}

TEST(a_configuration_and_several_ids_are_accepted, 2) {
  ncclConfig_t config = default_config();
  ncclUniqueId ids[2] = {job->id};
  ncclComm_t comm = NULL;
  OK(ncclCommInitRankScalable(&comm, job->size, job->rank, 2, ids, &config));
  expect_place(comm, job->rank, job->size);
  if (job->rank == 1) OK(ncclGetUniqueId(&ids[1]));
  OK(ncclBcast(&ids[1], sizeof ids[1], ncclUint8, 1, comm, NULL));
  OK(ncclCommDestroy(comm));
  OK(ncclCommInitRankConfig(&comm, job->size, ids[1], 1 - job->rank, &config));
  expect_place(comm, 1 - job->rank, job->size);
  EXPECT(sum_over(comm, 2) == 4);
  OK(ncclCommDestroy(comm));
}

TEST(one_thread_opens_ranks_in_a_group, 1) {
  ncclComm_t comms[3];
  OK(ncclGroupStart());
  for (int rank = 0; rank < 3; ++rank) {
    // Bindings copy the handle out as soon as the call returns.
    ncclComm_t handle = NULL;
    OK(ncclCommInitRank(&handle, 3, job->id, rank));
    comms[rank] = handle;
  }
  OK(ncclGroupEnd());
  expect_grouped_sum_and_destroy(comms, 3);
}

TEST(one_thread_opens_and_splits_all_ranks_and_leaks_no_descriptor, 1) {
  // A CUDA driver keeps the descriptors that it opens at the first communicator.
  OK(ncclCommDestroy(join(job)));
  const int descriptors = entries_in("/proc/self/fd");
  ncclComm_t comms[4];
  ncclComm_t halves[4];
  OK(ncclCommInitAll(comms, 4, NULL));
  OK(ncclGroupStart());
  for (int rank = 0; rank < 4; ++rank) {
    OK(ncclCommSplit(comms[rank], rank / 2, 0, &halves[rank], NULL));
  }
  OK(ncclGroupEnd());
  expect_grouped_sum_and_destroy(comms, 4);
  expect_grouped_sum_and_destroy(halves, 2);
  expect_grouped_sum_and_destroy(halves + 2, 2);
  EXPECT(entries_in("/proc/self/fd") == descriptors);
}

TEST(a_split_orders_by_key_and_outlives_its_parent, 3) {
  ncclComm_t comm = join(job);
  ncclComm_t part = comm;
  OK(ncclCommSplit(comm, job->rank == 1 ? NCCL_SPLIT_NOCOLOR : 7, -job->rank, &part, NULL));
  OK(ncclCommDestroy(comm));
  EXPECT((part == NULL) == (job->rank == 1));
  if (part != NULL) {
    expect_place(part, job->rank == 0 ? 1 : 0, 2);
    EXPECT(sum_over(part, job->rank + 1) == 4);
  }
  OK(ncclCommDestroy(part));
}

TEST(an_ended_communicator_refuses_calls, 1) {
  ncclComm_t comm = join(job);
  int value = 5;
  EXPECT(sum_over(comm, value) == value);
  OK(ncclCommCuDevice(comm, &value));
  EXPECT(value == -1);
  OK(ncclCommFinalize(comm));
  expect_place(comm, 0, 1);
  FAILS(ncclBcast(&value, 1, ncclInt32, 0, comm, NULL), ncclInvalidUsage, "finalized");
  OK(ncclCommDestroy(comm));
  FAILS(ncclCommCount(comm, &value), ncclInvalidArgument, "is not open");
  FAILS(ncclCommDestroy(comm), ncclInvalidArgument, "is not open");
  OK(ncclCommAbort(comm));
}

TEST(allocated_memory_can_be_registered_and_reduced, 2) {
  ncclComm_t comm = join(job);
  void* data = NULL;
  void* handle = NULL;
  OK(ncclMemAlloc(&data, sizeof(double)));
  OK(ncclCommRegister(comm, data, sizeof(double), &handle));
  *(double*)data = 1.5;
  OK(ncclAllReduce(data, data, 1, ncclFloat64, ncclSum, comm, NULL));
  EXPECT(*(double*)data == 3);
  OK(ncclCommDeregister(comm, handle));
  FAILS(ncclCommDeregister(comm, handle), ncclInvalidUsage, "not registered");
  ncclWindow_t window = NULL;
  OK(ncclCommWindowRegister(comm, data, sizeof(double), &window, 1));
  OK(ncclWinGetUserPtr(comm, window, &handle));
  EXPECT(handle == data);
  OK(ncclCommSuspend(comm, 1));
  OK(ncclCommResume(comm));
  OK(ncclAllReduce(data, data, 1, ncclFloat64, ncclSum, comm, NULL));
  EXPECT(*(double*)data == 6);
  OK(ncclCommWindowDeregister(comm, window));
  OK(ncclMemFree(data));
  FAILS(ncclMemFree(data), ncclInvalidArgument, "freed already");
  FAILS(ncclMemAlloc(&data, SIZE_MAX), ncclInvalidArgument, "bytes");
  EXPECT(data == NULL);
  OK(ncclMemFree(NULL));
  OK(ncclCommDestroy(comm));
}

TEST(alone_it_says_that_it_has_no_device_api, 2) {
  ncclComm_t comm = join(job);
  struct {
    ncclCommProperties_t known;
    int later[2];
  } properties = {{sizeof properties - sizeof(int), 0xcafebeef, 23203, 9, 9, 9, 9, true}, {9, 9}};
  OK(ncclCommQueryProperties(comm, &properties.known));
  EXPECT(properties.known.rank == job->rank && properties.known.nRanks == 2);
  EXPECT(!properties.known.deviceApiSupport && properties.later[0] == 0 &&
         properties.later[1] == 9);
  const ncclTeam_t world = ncclTeamWorld(comm);
  EXPECT(world.nRanks == 2 && world.rank == job->rank && ncclTeamRankToWorld(comm, world, 1) == 1);
  EXPECT(ncclTeamLsa(comm).nRanks == 1);
  EXPECT(ncclTeamRankToWorld(comm, ncclTeamLsa(comm), 0) == job->rank);
  EXPECT(ncclTeamWorld(NULL).nRanks == 0 && strstr(ncclGetLastError(NULL), "is null") != NULL);
  OK(ncclCommDestroy(comm));
}

TEST(a_configuration_is_read_only_as_far_as_its_release_goes, 1) {
  enum { SIZE_IN_2_14 = 24 };
  ncclConfig_t config = default_config();
  config.size = SIZE_IN_2_14;
  config.maxCTAs = -5;
  config.netName = (const char*)1;
  ncclComm_t comm = NULL;
  OK(ncclCommInitRankConfig(&comm, 1, job->id, 0, &config));
  config = default_config();
  config.maxCTAs = -5;
  ncclComm_t part = NULL;
  FAILS(ncclCommSplit(comm, 0, 0, &part, &config), ncclInvalidArgument, "maxCTAs is -5");
  OK(ncclCommDestroy(comm));
}

TEST(groups_start_no_thread_after_the_first, 1) {
  ncclComm_t comms[3];
  OK(ncclCommInitAll(comms, 3, NULL));
  int threads = 0;
  for (int turn = 0; turn < 20; ++turn) {
    int values[] = {1, 2, 3};
    if (turn == 1) threads = threads_started();
    OK(ncclGroupStart());
    for (int rank = 0; rank < 3; ++rank) {
      OK(ncclAllReduce(&values[rank], &values[rank], 1, ncclInt32, ncclSum, comms[rank], NULL));
    }
    OK(ncclGroupEnd());
    EXPECT(values[0] == 6 && values[1] == 6 && values[2] == 6);
  }
  EXPECT(threads > 0 && threads_started() == threads);
  expect_grouped_sum_and_destroy(comms, 3);
}

/* Returns what a sum and a refused call write to stderr. */
static const char* log_of(const Job* job) {
  FILE* capture = tmpfile();
  const int real_stderr = dup(STDERR_FILENO);
  dup2(fileno(capture), STDERR_FILENO);
  ncclComm_t comm = join(job);
  int value = sum_over(comm, 1);
  ncclBcast(&value, 1, ncclInt32, 9, comm, NULL);
  ncclCommDestroy(comm);
  dup2(real_stderr, STDERR_FILENO);
  static char words[4096];
  EXPECT(pread(fileno(capture), words, sizeof words - 1, 0) >= 0);
  return words;
}

TEST(the_log_is_silent_by_default, 2) { EXPECT(strcmp(log_of(job), "") == 0); }

TEST(the_log_has_a_line_with_the_rank_for_each_event, 2) {
  setenv("NARROWCAST_LOG", "nccl=debug", 1);
  const char* words = log_of(job);
  char line[128];
  snprintf(line, sizeof line, " debug nccl rank %d: allreduce of 1 int32 on the CPU\n", job->rank);
  EXPECT(strstr(words, line) != NULL);
  snprintf(line, sizeof line, " error nccl rank %d: ncclBcast: the root is 9,", job->rank);
  EXPECT(strstr(words, line) != NULL);
  EXPECT(strstr(words, " join ") == NULL);
}
