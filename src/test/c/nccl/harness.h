/* Runs each test as a job of forked ranks, which see the shim as any NCCL program does. */
#ifndef NARROWCAST_TEST_NCCL_HARNESS_H_
#define NARROWCAST_TEST_NCCL_HARNESS_H_

#include <stdbool.h>

#include "base/nccl_abi.h"
#include "narrowcast_nccl.h"

typedef struct {
  int rank;
  int size;
  /* Made by the process that started the ranks, and not yet used. */
  ncclUniqueId id;
} Job;

void add_test(const char* name, int size, void (*body)(const Job*));

/* Defines a test whose body each of `size` processes runs with its `job`. */
#define TEST(name, size)                                                                     \
  static void name(const Job* job);                                                          \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, size, name); } \
  static void name(__attribute__((unused)) const Job* job)

void expect(bool holds, const char* claim, const char* file, int line);
void expect_result(ncclResult_t actual, ncclResult_t expected, const char* words, const char* call,
                   const char* file, int line);

#define EXPECT(claim) expect(claim, #claim, __FILE__, __LINE__)
#define OK(call) expect_result(call, ncclSuccess, "", #call, __FILE__, __LINE__)
/* The call gives `result`, and ncclGetLastError then holds `words`. */
#define FAILS(call, result, words) expect_result(call, result, words, #call, __FILE__, __LINE__)

ncclComm_t join(const Job* job);

/* As NCCL_CONFIG_INITIALIZER and NCCL_COLLCONFIG_INITIALIZER give them. */
ncclConfig_t default_config(void);
ncclCollConfig_t default_call_config(void);

/* Sums over the ranks. */
int sum_over(ncclComm_t comm, int value);

/* The communicator is healthy, and this is its rank and its size. */
void expect_place(ncclComm_t comm, int rank, int size);

int entries_in(const char* folder);

/* By this process so far, the shim included. */
int threads_started(void);

/* Waits for all ranks, without the shim. */
void meet(void);

/* Ends this rank as a crash would. It does not fail the test. */
void die(void);

void nap(void);

ncclResult_t await_async_error(ncclComm_t comm);

#endif /* NARROWCAST_TEST_NCCL_HARNESS_H_ */
