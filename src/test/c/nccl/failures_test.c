#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

static ncclResult_t sum(ncclComm_t comm) {
  float value = 1;
  return ncclAllReduce(&value, &value, 1, ncclFloat32, ncclSum, comm, NULL);
}

TEST(bad_arguments_are_named_and_leave_the_communicator_usable, 2) {
  ncclComm_t comm = join(job);
  float data[4] = {0};
  const ncclResult_t bad = ncclInvalidArgument;
  FAILS(sum(NULL), bad, "communicator is null");
  FAILS(sum((ncclComm_t)data), bad, "is not open");
  FAILS(ncclAllReduce(NULL, data, 1, ncclFloat32, ncclSum, comm, NULL), bad, "send buffer is null");
  FAILS(ncclRecv(NULL, 1, ncclFloat32, 0, comm, NULL), bad, "receive buffer is null");
  FAILS(ncclAllGather(data, data, SIZE_MAX, ncclFloat32, comm, NULL), bad, "the limit is");
  FAILS(ncclBcast(data, 1, (ncclDataType_t)12, 0, comm, NULL), bad, "12 names no type");
  FAILS(ncclBcast(data, 1, (ncclDataType_t)-1, 0, comm, NULL), bad, "-1 names no type");
  FAILS(ncclBcast(data, 1, NCAST_NCCL_TYPE(200), 0, comm, NULL), bad, "456 names no type");
  FAILS(ncclBcast(data, 1, NCAST_NCCL_FLOAT4_E2M1FN, 0, comm, NULL), bad, "whole bytes");
  FAILS(ncclBcast(data, 1, ncclFloat32, -1, comm, NULL), bad, "the root is -1");
  FAILS(ncclAllReduce(data, data, 1, ncclFloat32, ncclNumOps, comm, NULL), bad, "no operator");
  FAILS(ncclAllReduce(data, data + 1, 2, ncclFloat32, ncclSum, comm, NULL), bad, "overlaps");
  FAILS(ncclSend(data, 1, ncclFloat32, job->rank, comm, NULL), bad, "sends to itself");
  FAILS(ncclAllReduce(data, data, 1, NCAST_NCCL_COMPLEX64, ncclMax, comm, NULL), ncclInvalidUsage,
        "complex64 has no max");
  ncclRedOp_t op = ncclSum;
  FAILS(ncclRedOpCreatePreMulSum(&op, NULL, ncclFloat32, ncclScalarDevice, comm), bad, "null");
  FAILS(ncclRedOpCreatePreMulSum(&op, data, ncclFloat32, (ncclScalarResidence_t)2, comm), bad,
        "neither");
  FAILS(ncclRedOpDestroy(ncclSum, comm), bad, "was not created");
  ncclComm_t part = NULL;
  FAILS(ncclCommSplit(comm, -2, 0, &part, NULL), bad, "the color is -2");
  FAILS(ncclCommCount(comm, NULL), bad, "null");
  FAILS(ncclCommGetAsyncError(comm, NULL), bad, "null");
  FAILS(ncclGetVersion(NULL), bad, "null");
  FAILS(ncclGetUniqueId(NULL), bad, "null");
  OK(sum(comm));
  OK(ncclCommDestroy(comm));
}

TEST(bad_arguments_to_open_are_named, 1) {
  ncclComm_t comm = (ncclComm_t)job;
  const ncclResult_t bad = ncclInvalidArgument;
  FAILS(ncclCommInitRank(&comm, 2, job->id, 2), bad, "no rank 2");
  EXPECT(comm == NULL);
  FAILS(ncclCommInitRank(NULL, 1, job->id, 0), bad, "null");
  FAILS(ncclCommInitAll(&comm, 0, NULL), bad, "0 ranks");
  FAILS(ncclCommInitRankScalable(&comm, 1, 0, 1, NULL, NULL), bad, "null");
  ncclUniqueId foreign;
  memset(&foreign, 'x', sizeof foreign);
  FAILS(ncclCommInitRank(&comm, 1, foreign, 0), bad, "every rank must preload");
  ncclConfig_t config = {0};
  FAILS(ncclCommInitRankConfig(&comm, 1, job->id, 0, &config), bad, "NCCL_CONFIG_INITIALIZER");
}

static void expect_setting(const char* name, const char* value, ncclResult_t result,
                           const char* words) {
  setenv(name, value, 1);
  ncclComm_t comm = NULL;
  FAILS(ncclCommInitAll(&comm, 1, NULL), result, words);
  OK(ncclCommAbort(comm));
  unsetenv(name);
}

TEST(settings_are_read_as_people_type_them_or_refused_by_name, 1) {
  const char* wires[] = {"",          "none",        "BF16",       "e4m3 / 128", "float8_e4m3fn/64",
                         "mxfp8-ocp", "mxfp4",       "mxfp6-e2m3", "MXFP6_E3M2", "ncclBfloat16",
                         "mxfp6e2m3", "fp8e4nv/1x32"};
  for (size_t i = 0; i < sizeof wires / sizeof wires[0]; ++i) {
    expect_setting("NARROWCAST_WIRE", wires[i], ncclSuccess, "");
  }
  const char* bad_wires[] = {"e4m3b15fn", "int8/-4", "int8",  "int8/",    "int8/0", "int8/row",
                             "bf16/128",  "fp8",     "nvfp4", "int8/2x2", "e2m1"};
  for (size_t i = 0; i < sizeof bad_wires / sizeof bad_wires[0]; ++i) {
    expect_setting("NARROWCAST_WIRE", bad_wires[i], ncclInvalidArgument, bad_wires[i]);
  }
  expect_setting("NARROWCAST_ACCUMULATE", "MPI_DOUBLE", ncclSuccess, "");
  expect_setting("NARROWCAST_ACCUMULATE", "widest", ncclInvalidArgument, "\"widest\"");
  expect_setting("NARROWCAST_NCCL_FALLBACK", "All_Gather, ncclBroadcast,", ncclSuccess, "");
  expect_setting("NARROWCAST_NCCL_FALLBACK", "allgater", ncclInvalidArgument, "\"allgater\"");
  expect_setting("NARROWCAST_TIMEOUT", "soon", ncclInvalidArgument, "NARROWCAST_TIMEOUT");
  const char* library = "NARROWCAST_NCCL_LIBRARY";
  expect_setting(library, "/nowhere/libnccl.so.2", ncclInvalidUsage, "cannot be loaded");
  expect_setting(library, "libm.so.6", ncclInvalidUsage, "is not NCCL");
  expect_setting(library, "libnccl.so.2", ncclInvalidUsage, "own shim");
}

TEST(calls_for_real_nccl_say_that_there_is_none, 1) {
  setenv("NARROWCAST_NCCL_FALLBACK", "broadcast", 1);
  ncclComm_t comm = join(job);
  const ncclResult_t refused = ncclInvalidUsage;
  const char* advice = "set NARROWCAST_NCCL_LIBRARY";
  int data = 0;
  FAILS(ncclBcast(&data, 1, ncclInt32, 0, comm, NULL), refused, advice);
  FAILS(ncclDevCommCreate(comm, NULL, NULL), refused, advice);
  FAILS(ncclSignal(0, 0, 0, 0, comm, NULL), refused, advice);
  FAILS(ncclCommMemStats(comm, 0, &(uint64_t){0}), refused, advice);
  FAILS(ncclParamBind(&(ncclParamHandle_t){NULL}, "NCCL_DEBUG"), refused, advice);
  FAILS(ncclGetPeerDevicePointer(NULL, 0, 0, &(void*){NULL}), refused, advice);
  ncclSimInfo_t estimate = {0};
  OK(ncclGroupStart());
  FAILS(ncclGroupSimulateEnd(&estimate), refused, advice);
  FAILS(ncclGroupEnd(), ncclInvalidUsage, "no group to end");
  OK(sum(comm));
  OK(ncclCommDestroy(comm));
}

TEST(a_killed_rank_fails_the_calls_of_the_others, 3) {
  ncclComm_t comm = join(job);
  meet();
  if (job->rank == 1) die();
  FAILS(sum(comm), ncclRemoteError, "rank 1");
  FAILS(await_async_error(comm), ncclRemoteError, "rank 1");
  OK(ncclCommAbort(comm));
}

TEST(a_killed_rank_shows_without_a_call, 2) {
  ncclComm_t comm = join(job);
  meet();
  if (job->rank == 0) die();
  FAILS(await_async_error(comm), ncclRemoteError, "rank 0");
  OK(ncclCommDestroy(comm));
}

TEST(ranks_that_disagree_fail, 2) {
  ncclComm_t comm = join(job);
  float value = 1;
  const ncclRedOp_t op = job->rank == 0 ? ncclSum : ncclMax;
  FAILS(ncclAllReduce(&value, &value, 1, ncclFloat32, op, comm, NULL), ncclRemoteError, "max");
  OK(ncclCommAbort(comm));
}

TEST(a_receive_of_another_type_fails, 2) {
  ncclComm_t comm = join(job);
  float data[] = {1, 2};
  if (job->rank == 0) {
    // A send need not wait for its receive.
    ncclSend(data, 2, ncclFloat32, 1, comm, NULL);
    FAILS(await_async_error(comm), ncclRemoteError, "2 int32");
  } else {
    FAILS(ncclRecv(data, 2, ncclInt32, 0, comm, NULL), ncclRemoteError, "2 float32");
  }
  OK(ncclCommAbort(comm));
}

TEST(a_broadcast_of_another_type_fails, 2) {
  ncclComm_t comm = join(job);
  int64_t data = 0;
  if (job->rank == 0) {
    ncclBcast(&data, 2, ncclFloat32, 0, comm, NULL);
    FAILS(await_async_error(comm), ncclRemoteError, "1 int64");
  } else {
    FAILS(ncclBcast(&data, 1, ncclInt64, 0, comm, NULL), ncclRemoteError, "2 float32");
  }
  OK(ncclCommAbort(comm));
}

TEST(a_rank_that_never_joins_times_out, 1) {
  setenv("NARROWCAST_TIMEOUT", "0.2", 1);
  ncclComm_t comm = NULL;
  FAILS(ncclCommInitRank(&comm, 2, job->id, 0), ncclRemoteError, "timed out");
}

static void* swap_with_silent_rank(void* comm) {
  int sent = 0;
  int never = 0;
  OK(ncclGroupStart());
  OK(ncclSend(&sent, 1, ncclInt32, 1, comm, NULL));
  OK(ncclRecv(&never, 1, ncclInt32, 1, comm, NULL));
  FAILS(ncclGroupEnd(), ncclRemoteError, "rank 0 aborted");
  return NULL;
}

TEST(an_abort_ends_another_threads_call_and_reaches_the_peers, 2) {
  ncclComm_t comm = join(job);
  if (job->rank == 0) {
    pthread_t caller;
    EXPECT(pthread_create(&caller, NULL, swap_with_silent_rank, comm) == 0);
    meet();
    OK(ncclCommAbort(comm));
    pthread_join(caller, NULL);
  } else {
    // Its arrival shows that the call is in progress.
    int sent = 0;
    OK(ncclRecv(&sent, 1, ncclInt32, 0, comm, NULL));
    meet();
    FAILS(await_async_error(comm), ncclRemoteError, "rank 0 aborted");
    OK(ncclCommAbort(comm));
  }
}

TEST(an_idle_abort_lets_peers_finish_and_fails_only_later_calls, 2) {
  ncclComm_t comm = join(job);
  int value = 7 * job->rank;
  if (job->rank == 1) {
    OK(ncclSend(&value, 1, ncclInt32, 0, comm, NULL));
    OK(ncclCommAbort(comm));
  }
  meet();
  if (job->rank == 1) return;
  ncclResult_t error = ncclInProgress;
  OK(ncclCommGetAsyncError(comm, &error));
  EXPECT(error == ncclSuccess);
  OK(ncclRecv(&value, 1, ncclInt32, 1, comm, NULL));
  EXPECT(value == 7);
  FAILS(sum(comm), ncclRemoteError, "rank 1");
  OK(ncclCommAbort(comm));
}

TEST(a_revoked_communicator_fails_every_rank, 2) {
  ncclComm_t comm = join(job);
  if (job->rank == 0) OK(ncclCommRevoke(comm, 0));
  FAILS(sum(comm), ncclRemoteError, "rank 0 aborted");
  OK(ncclCommDestroy(comm));
}
