#include "harness.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_TESTS = 128, MOST_RANKS = 8, SECONDS_PER_TEST = 60, NAP_MICROSECONDS = 10000 };

typedef struct {
  const char* name;
  int size;
  void (*body)(const Job*);
} Test;

typedef struct {
  pthread_barrier_t start;
  pthread_barrier_t ranks;
  ncclUniqueId id;
} Shared;

static Test tests[MOST_TESTS];
static int test_count;
static Shared* shared;
static int own_rank = -1;

void add_test(const char* name, int size, void (*body)(const Job*)) {
  EXPECT(test_count < MOST_TESTS && size <= MOST_RANKS);
  tests[test_count++] = (Test){name, size, body};
}

void expect(bool holds, const char* claim, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: on rank %d this is false: %s\n", file, line, own_rank, claim);
  _exit(1);
}

void expect_result(ncclResult_t actual, ncclResult_t expected, const char* words, const char* call,
                   const char* file, int line) {
  const char* error = ncclGetLastError(NULL);
  if (actual == expected && strstr(error, words) != NULL) return;
  fprintf(stderr, "%s:%d: on rank %d, %s gave %d \"%s\", not %d \"%s\"\n", file, line, own_rank,
          call, actual, error, expected, words);
  _exit(1);
}

ncclComm_t join(const Job* job) {
  ncclComm_t comm = NULL;
  OK(ncclCommInitRank(&comm, job->size, job->id, job->rank));
  return comm;
}

ncclConfig_t default_config(void) {
  const int unset = NCCL_CONFIG_UNDEF_INT;
  return (ncclConfig_t){sizeof(ncclConfig_t),
                        0xcafebeef,
                        22809,
                        unset,
                        unset,
                        unset,
                        unset,
                        NULL,
                        unset,
                        unset,
                        NULL};
}

ncclCollConfig_t default_call_config(void) {
  const int unset = NCCL_CONFIG_UNDEF_INT;
  return (ncclCollConfig_t){sizeof(ncclCollConfig_t),
                            0xcafebeef,
                            23203,
                            NULL,
                            unset,
                            unset,
                            unset,
                            unset,
                            NULL,
                            1,
                            unset,
                            0,
                            NULL};
}

int sum_over(ncclComm_t comm, int value) {
  OK(ncclAllReduce(&value, &value, 1, ncclInt32, ncclSum, comm, NULL));
  return value;
}

void expect_place(ncclComm_t comm, int rank, int size) {
  int answer = -1;
  OK(ncclCommUserRank(comm, &answer));
  EXPECT(answer == rank);
  OK(ncclCommCount(comm, &answer));
  EXPECT(answer == size);
  ncclResult_t error = ncclInProgress;
  OK(ncclCommGetAsyncError(comm, &error));
  EXPECT(error == ncclSuccess);
}

int entries_in(const char* path) {
  DIR* folder = opendir(path);
  int count = 0;
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

static atomic_int thread_count;

/* The shim's calls come here, since a program's own functions are found first. */
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) {
  __typeof__(pthread_create)* const next = dlsym(RTLD_NEXT, "pthread_create");
  ++thread_count;
  return next(thread, attributes, body, argument);
}

int threads_started(void) { return thread_count; }

void meet(void) { pthread_barrier_wait(&shared->ranks); }

void die(void) { raise(SIGKILL); }

void nap(void) { usleep(NAP_MICROSECONDS); }

ncclResult_t await_async_error(ncclComm_t comm) {
  ncclResult_t error = ncclSuccess;
  for (; error == ncclSuccess; nap()) OK(ncclCommGetAsyncError(comm, &error));
  return error;
}

static void share_barrier(pthread_barrier_t* barrier, int count) {
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(barrier, &attributes, count);
}

static pid_t start_rank(const Test* test, int rank) {
  const pid_t process = fork();
  EXPECT(process >= 0);
  if (process != 0) return process;
  own_rank = rank;
  alarm(SECONDS_PER_TEST);
  pthread_barrier_wait(&shared->start);
  test->body(&(Job){rank, test->size, shared->id});
  exit(0);
}

/* The first failure ends the other ranks, which may be waiting for that one. */
static bool all_ended_well(pid_t* ranks, int size) {
  bool passed = true;
  int status = 0;
  for (pid_t ended; (ended = wait(&status)) > 0;) {
    passed &= WIFEXITED(status) ? WEXITSTATUS(status) == 0 : WTERMSIG(status) == SIGKILL;
    for (int rank = 0; rank < size; ++rank) {
      if (ranks[rank] == ended) ranks[rank] = 0;
      if (!passed && ranks[rank] != 0) kill(ranks[rank], SIGKILL);
    }
  }
  return passed;
}

/* The id is made after the forks, since its listener has a thread. */
static bool launch(const Test* test) {
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  EXPECT(shared != MAP_FAILED);
  share_barrier(&shared->start, test->size + 1);
  share_barrier(&shared->ranks, test->size);
  pid_t ranks[MOST_RANKS];
  for (int rank = 0; rank < test->size; ++rank) ranks[rank] = start_rank(test, rank);
  OK(ncclGetUniqueId(&shared->id));
  pthread_barrier_wait(&shared->start);
  return all_ended_well(ranks, test->size);
}

/* An argument picks the tests whose names hold it. */
int main(int count, char** arguments) {
  int passed = 0;
  int failed = 0;
  for (const Test* test = tests; test < tests + test_count; ++test) {
    if (count > 1 && strstr(test->name, arguments[1]) == NULL) continue;
    const pid_t launcher = fork();
    EXPECT(launcher >= 0);
    if (launcher == 0) _exit(launch(test) ? 0 : 1);
    int status = 0;
    waitpid(launcher, &status, 0);
    ++*(status == 0 ? &passed : &failed);
    fprintf(stderr, "%s %s\n", status == 0 ? "passed" : "FAILED", test->name);
  }
  fprintf(stderr, "%d passed, %d failed\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}
