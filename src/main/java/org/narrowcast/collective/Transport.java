package org.narrowcast.collective;

/** How a rank reaches its peers. */
public enum Transport {
  /** Shared memory for the ranks on its host, and TCP for the rest. */
  AUTO,
  /** Shared memory alone: the join fails if a peer is on another host. */
  SHM,
  /** TCP alone, on its own host too. */
  TCP,
  /**
   * As {@link #AUTO}, but data on GPUs goes through NCCL on one host too, as it always does between
   * ranks that use TCP.
   */
  NCCL
}
