/* Communicators and collectives. docs/collectives.md describes joining, failure and the wire. */
#ifndef NARROWCAST_COLLECTIVE_H_
#define NARROWCAST_COLLECTIVE_H_

#include <stdint.h>

#include "narrowcast/arithmetic.h"
#include "narrowcast/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Where ranks meet. It listens, on a thread of its own, until it is closed. */
typedef struct ncast_rendezvous ncast_rendezvous;

/* One rank's end of a group. One thread at a time may use it, unless a function says otherwise: a
 * second thread gets NCAST_INVALID_STATE, and aborts the communicator.
 * Once a call has returned NCAST_COLLECTIVE_FAILED, every later one does, on every rank. */
typedef struct ncast_comm ncast_comm;

typedef struct ncast_rendezvous_options {
  uint64_t size;
  const char* bind_host;       /* null is loopback */
  const char* advertised_host; /* null is the bound address, which must then not be a wildcard */
  int32_t port;                /* 0 is any free port */
  int32_t reserved;
} ncast_rendezvous_options;

ncast_status ncast_rendezvous_open(const ncast_rendezvous_options* options,
                                   ncast_rendezvous** rendezvous);

/* "TOKEN@HOST:PORT": all that a rank needs, and so a secret. It is valid until the close, and is
 * under 128 bytes if the host is numeric. */
const char* ncast_rendezvous_text(const ncast_rendezvous* rendezvous);

/* Fails the joins in progress. Communicators that are open do not need their rendezvous. */
void ncast_rendezvous_close(ncast_rendezvous* rendezvous);

/* For callers in a managed runtime. Each function may be null, and runs on the calling thread. */
typedef struct ncast_caller {
  uint64_t size;
  void* context;
  /* Asked every few tens of milliseconds. A non-zero answer aborts the communicator. */
  int32_t (*is_interrupted)(void* context);
  /* For an allreduce in place, of memory that can move: `pin` returns where it is (the buffers'
   * `data` is ignored), and `unpin` follows after a short step, with no wait in between. */
  void* (*pin)(void* context);
  void (*unpin)(void* context, void* data);
} ncast_caller;

enum {
  NCAST_TRANSPORT_AUTO = 0,
  NCAST_TRANSPORT_SHARED_MEMORY = 1,
  NCAST_TRANSPORT_TCP = 2,
  NCAST_TRANSPORT_NCCL = 3 /* as AUTO, but GPU data goes through NCCL on one host too */
};

/* A field that is zero or null takes its value from the environment. */
typedef struct ncast_comm_options {
  uint64_t size;
  /* A rendezvous's text. With null, the launcher says where to meet, `rank` and `rank_count`. */
  const char* rendezvous;
  int32_t rank;
  int32_t rank_count;
  double timeout_seconds; /* for the join, and for each wait of each call */
  int32_t transport;
  /* Non-zero if nobody has opened `rendezvous`: rank 0 listens there, and the others wait for it.
   * The token may then be empty, on loopback. */
  int32_t rank_zero_listens;
  const char* algorithm;
  const char* bind_host;
  const char* advertised_host;
  const ncast_caller* caller; /* for the join alone */
  const char* host_id;        /* ranks with different ids count as on different hosts */
  /* Ranks meet those that give the same number, so one `rendezvous` serves many joins at once. */
  uint64_t world;
} ncast_comm_options;

/* Returns once every rank has joined. */
ncast_status ncast_comm_open(const ncast_comm_options* options, ncast_comm** comm);

/* Every rank calls it. Those of one color get a new communicator, ordered by key and then by rank.
 * A negative color gets null. It has this one's added algorithms and its forced one, and no
 * selector. */
ncast_status ncast_comm_split(ncast_comm* comm, int32_t color, int32_t key,
                              const ncast_caller* caller, ncast_comm** part);

/* Makes a communicator of the ranks that are left, in their old order. Every live rank calls it,
 * except those in `excluded`, which is the same on all and may be empty. It works whether or not
 * `comm` has failed, leaves it as it is, and passes on what a split does. Close `comm` as usual.
 *
 * All survivors get the same ranks. One that dies meanwhile may be among them, and then fails their
 * next call. It returns NCAST_COLLECTIVE_FAILED on ranks that may not carry on: those that are cut
 * off from a majority. docs/collectives.md has the rule, and the loop to write around it. */
ncast_status ncast_comm_shrink(ncast_comm* comm, const int32_t* excluded, int32_t excluded_count,
                               const ncast_caller* caller, ncast_comm** survivors);

/* For each rank of a shrunk communicator, gives its rank in the former one, and how many
 * collectives it had finished there. For any other it gives the rank itself, and 0. Each array has
 * room for all ranks, or is null. Any thread may call it. */
ncast_status ncast_comm_former_ranks(const ncast_comm* comm, int32_t* ranks,
                                     int64_t* finished_calls);

/* Returns how many ranks this thread's latest failed call knew to be lost, and puts up to `room` of
 * them in `ranks`, in order. They have died, are cut off, or left while they were needed. */
int32_t ncast_last_failed_ranks(int32_t* ranks, int32_t room);

/* Waits until the calls that the communicator has queued on a GPU have ended, well or not. A close
 * waits for them too, but only this wait can be cut short by another thread's ncast_comm_abort. */
ncast_status ncast_comm_wait(ncast_comm* comm);

/* Frees the communicator once its work on a GPU has ended, without waiting for its peers to close.
 * No call on it may be in progress. */
void ncast_comm_close(ncast_comm* comm);

/* Fails the calls of every rank, now and later. Any thread may call it; `reason` may be null. */
ncast_status ncast_comm_abort(ncast_comm* comm, const char* reason);

/* Fails if any rank is known to have failed or died. It never waits, and any thread may call it. */
ncast_status ncast_comm_check(ncast_comm* comm);

typedef struct ncast_comm_state {
  uint64_t size;
  int32_t rank;
  int32_t rank_count;
  int32_t shared_memory_peers; /* the other peers are reached by TCP */
  int32_t reserved;
  int64_t calls;
  int64_t bytes_sent; /* payload alone */
  int64_t bytes_received;
  int64_t nanoseconds_waited;
  int32_t uses_nccl; /* whether data on a GPU goes through a communicator of NCCL's */
  int32_t reserved_too;
  int64_t zero_copy_calls; /* those that a GPU has finished straight in the peers' buffers */
} ncast_comm_state;

/* Fills the fields that `state->size` covers. Any thread may call it. */
ncast_status ncast_comm_query(const ncast_comm* comm, ncast_comm_state* state);

/* With n ranks, and in elements:
 *
 *                   input              output             in place when
 *   ALL_REDUCE      c                  c                  they are the same
 *   REDUCE          c                  c, on the root     they are the same
 *   REDUCE_SCATTER  n * c              c                  the output is this rank's share
 *   ALL_GATHER      c                  n * c              the input is this rank's share
 *   BROADCAST       c, on the root     c                  they are the same
 *   GATHER          c                  n * c, on the root the input is the root's share
 *   SCATTER         n * c, on the root c                  the output is the root's share
 *   ALL_TO_ALL      n * c              n * c              they are the same
 *
 * Buffers that are not in place must be disjoint. One that a rank does not use is ignored. */
enum {
  NCAST_BARRIER = 0,
  NCAST_ALL_REDUCE = 1,
  NCAST_REDUCE = 2,
  NCAST_REDUCE_SCATTER = 3,
  NCAST_ALL_GATHER = 4,
  NCAST_BROADCAST = 5,
  NCAST_GATHER = 6,
  NCAST_SCATTER = 7,
  NCAST_ALL_TO_ALL = 8
};

typedef struct ncast_request {
  uint64_t size;
  int32_t collective;
  int32_t root;
  const ncast_buffer* input;
  const ncast_buffer* output; /* only a reduction's may have another type */
  const ncast_reduce_options* reduction;
  /* Each rank's count in an uneven ALL_GATHER; what goes to each in an uneven ALL_TO_ALL; else
   * null. */
  const int64_t* counts;
  const ncast_buffer* residual; /* error feedback for an ALL_REDUCE with a wire, else null */
  ncast_stream stream;
  const ncast_caller* caller;
  /* What comes from each rank in an uneven ALL_TO_ALL, else null. The shares lie one after another
   * in rank order, and the call is never in place. */
  const int64_t* output_counts;
} ncast_request;

/* Runs one collective. Every rank makes the same calls in the same order. A request that is refused
 * as invalid or unsupported has sent nothing, and leaves the communicator usable. */
ncast_status ncast_comm_run(ncast_comm* comm, const ncast_request* request);

/* Runs the requests in order, as far as the first that fails. On one host, neighbouring small calls
 * on a stream share a launch if their buffers do not overlap, and all only move data or all have
 * one arithmetic. The ranks need not group their calls alike. */
ncast_status ncast_comm_run_group(ncast_comm* comm, const ncast_request* const* requests,
                                  int32_t request_count);

enum { NCAST_SEND = 0, NCAST_RECEIVE = 1 };

typedef struct ncast_transfer {
  ncast_buffer buffer;
  int32_t direction;
  int32_t peer; /* may be this rank, if the group holds both ends */
} ncast_transfer;

/* Runs a group of sends and receives together, so that their order cannot deadlock. Between two
 * ranks they match in order. A send may wait for its receive. */
ncast_status ncast_comm_exchange(ncast_comm* comm, const ncast_transfer* transfers,
                                 int32_t transfer_count, ncast_stream stream,
                                 const ncast_caller* caller);

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_COLLECTIVE_H_ */
