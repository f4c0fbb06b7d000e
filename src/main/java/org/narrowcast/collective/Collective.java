package org.narrowcast.collective;

import org.narrowcast.internal.Abi;

/** The calls of a {@link Communicator} that have algorithms to choose from. */
public enum Collective {
  /** {@code allReduce}. */
  ALL_REDUCE(Abi.NCAST_ALL_REDUCE),
  /** {@code reduce}. */
  REDUCE(Abi.NCAST_REDUCE),
  /** {@link Communicator#reduceScatter}. */
  REDUCE_SCATTER(Abi.NCAST_REDUCE_SCATTER),
  /** {@code allGather}. */
  ALL_GATHER(Abi.NCAST_ALL_GATHER),
  /** {@code broadcast}. */
  BROADCAST(Abi.NCAST_BROADCAST),
  /** {@link Communicator#gather}. */
  GATHER(Abi.NCAST_GATHER),
  /** {@link Communicator#scatter}. */
  SCATTER(Abi.NCAST_SCATTER),
  /** {@link Communicator#allToAll}. */
  ALL_TO_ALL(Abi.NCAST_ALL_TO_ALL);

  final int number;

  Collective(int number) {
    this.number = number;
  }
}
