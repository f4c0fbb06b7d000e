package org.narrowcast.soak;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;

/**
 * One rank's part in a lifetime: it makes the plan's calls, and shrinks whenever ranks are lost.
 */
final class Player {
  private Player() {}

  /**
   * Closes the communicator in the end, and runs {@code onDone} after each call that was right.
   *
   * @throws CollectiveException if this rank may not carry on
   */
  static void play(Communicator joined, Plan plan, Runnable onDone) {
    Communicator world = joined;
    int[] origins = IntStream.range(0, plan.size()).toArray();
    try {
      while (true) {
        boolean awaitsLoss = plan.isDoomed() && IntStream.of(origins).anyMatch(plan::isVictim);
        try {
          Calls.make(world, plan.seed(), awaitsLoss ? Integer.MAX_VALUE : plan.calls(), onDone);
          return;
        } catch (CollectiveException failure) {
          if (!awaitsLoss || failure.failedRanks().length == 0) {
            throw new AssertionError("a call failed with no rank lost in " + plan, failure);
          }
        }
        world = world.shrink();
        int[] before = origins;
        origins = IntStream.of(world.formerRanks()).map(former -> before[former]).toArray();
        long spared = IntStream.of(origins).filter(rank -> !plan.isVictim(rank)).count();
        if (spared != plan.size() - Integer.bitCount(plan.victims())) {
          throw new AssertionError("only " + Arrays.toString(origins) + " carry on in " + plan);
        }
      }
    } finally {
      world.close();
    }
  }
}
