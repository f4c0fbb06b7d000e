/* A C program of the library: two ranks sum fp8 values, and it says what became of the GPU. */
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "narrowcast.h"

enum { RANKS = 2, COUNT = 1000 };

static ncast_rendezvous* rendezvous;

static void check(ncast_status status) {
  if (status == NCAST_OK) return;
  fprintf(stderr, "%s\n", ncast_last_error());
  exit(1);
}

static void* run_rank(void* number) {
  const int rank = *(const int*)number;
  const ncast_comm_options options = {.size = sizeof options,
                                      .rendezvous = ncast_rendezvous_text(rendezvous),
                                      .rank = rank,
                                      .rank_count = RANKS,
                                      .timeout_seconds = 60};
  ncast_comm* comm = NULL;
  check(ncast_comm_open(&options, &comm));

  float values[COUNT];
  unsigned char codes[COUNT];
  for (int i = 0; i < COUNT; ++i) values[i] = (float)(rank + i % 8);
  const ncast_buffer wide = {values, COUNT, NCAST_FLOAT32, NCAST_CPU};
  const ncast_buffer narrow = {codes, COUNT, NCAST_FLOAT8_E4M3FN, NCAST_CPU};
  const ncast_request request = {
      .size = sizeof request, .collective = NCAST_ALL_REDUCE, .input = &narrow, .output = &narrow};
  check(ncast_cast(&wide, &narrow, NULL, NULL));
  check(ncast_comm_run(comm, &request));
  check(ncast_cast(&narrow, &wide, NULL, NULL));
  ncast_comm_close(comm);

  for (int i = 0; i < COUNT; ++i) {
    if (values[i] == (float)(1 + i % 8 * 2)) continue;
    fprintf(stderr, "element %d of the sum is %g\n", i, values[i]);
    exit(1);
  }
  return NULL;
}

int main(void) {
  int ranks[RANKS] = {0, 1};
  pthread_t other;
  const char* cpu = NULL;
  const char* gpu = NULL;
  check(ncast_describe_device(NCAST_CPU, &cpu));
  printf("glibc %s; %s; ", gnu_get_libc_version(), cpu);
  printf("%s; ", ncast_describe_device(0, &gpu) == NCAST_OK ? gpu : ncast_last_error());

  check(ncast_rendezvous_open(NULL, &rendezvous));
  if (pthread_create(&other, NULL, run_rank, &ranks[1]) != 0) return 1;
  run_rank(&ranks[0]);
  pthread_join(other, NULL);
  ncast_rendezvous_close(rendezvous);
  puts("summed");
  return 0;
}
