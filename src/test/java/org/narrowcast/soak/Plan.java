package org.narrowcast.soak;

import java.time.Duration;
import java.util.Random;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;
import org.narrowcast.collective.Transport;

/** What the ranks of one lifetime agree on. Those below {@code tcpRanks} use TCP. */
record Plan(long seed, int size, int victim, int tcpRanks, int calls) {
  /** Longer than the soak waits, so that no timeout hides a hang. */
  private static final Duration TIMEOUT = Duration.ofMinutes(10);

  static Plan draw(Random random, int mostCalls) {
    int size = 2 + random.nextInt(7);
    int tcpRanks = random.nextBoolean() ? 0 : 1 + random.nextInt(size);
    return new Plan(
        random.nextLong(), size, random.nextInt(size), tcpRanks, 1 + random.nextInt(mostCalls));
  }

  Plan withoutEnd() {
    return new Plan(seed, size, victim, tcpRanks, Integer.MAX_VALUE);
  }

  Communicator join(Rendezvous meeting, int rank) {
    int hosts = 1 + Math.floorMod(seed, 3);
    return Communicator.builder(meeting)
        .rank(rank, size)
        .hostId("host " + new Random(seed * (rank + 1)).nextInt(hosts))
        .transport(rank < tcpRanks ? Transport.TCP : Transport.AUTO)
        .timeout(TIMEOUT)
        .open();
  }
}
