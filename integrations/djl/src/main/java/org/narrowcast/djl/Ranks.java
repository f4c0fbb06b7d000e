package org.narrowcast.djl;

import static java.util.Objects.requireNonNull;

import java.util.function.Function;
import org.narrowcast.Reduction;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;

/**
 * The ranks that train together. If they are to carry on when one is lost, each exchange has one
 * outcome on all that are left: either all have its result, or all repeat it.
 *
 * <p>A rank that is ahead cannot take back an update, since DJL hides the optimizer's state. So no
 * rank uses a result until a barrier has shown that all hold it. A rank that fails in that barrier
 * then has the very result that another may have used.
 */
final class Ranks implements AutoCloseable {
  private final Communicator given;
  private final boolean carriesOn;
  private Communicator world;

  /** The one that made the latest result. Unlike {@link #world}, all ranks agree on it. */
  private Communicator latest;

  /** The number of the latest exchange whose result this rank holds. */
  private long held;

  Ranks(Communicator world, boolean carriesOn) {
    this.given = world;
    this.world = world;
    this.latest = world;
    this.carriesOn = carriesOn;
  }

  Communicator current() {
    return world;
  }

  int rank() {
    return latest.rank();
  }

  int size() {
    return latest.size();
  }

  /**
   * Returns what {@code calls} does. They must need every rank, and leave their inputs as they
   * were, since they may be repeated.
   */
  <R> R exchange(Function<Communicator, R> calls) {
    if (!carriesOn) {
      return calls.apply(world);
    }
    long number = held + 1;
    R result = null;
    for (boolean hasShrunk = false; ; hasShrunk = true) {
      try {
        if (hasShrunk && world.allReduce(held, Reduction.min()) == number) {
          return requireNonNull(result);
        }
        held = number - 1;
        result = calls.apply(world);
        held = number;
        latest = world;
        world.barrier();
        return result;
      } catch (CollectiveException e) {
        if (e.failedRanks().length == 0) {
          throw e;
        }
        world = world.shrink();
      }
    }
  }

  /** Closes a communicator that a shrink has made. */
  @Override
  public void close() {
    if (world != given) {
      world.close();
    }
  }
}
