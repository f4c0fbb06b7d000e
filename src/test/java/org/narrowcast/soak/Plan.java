package org.narrowcast.soak;

import java.time.Duration;
import java.util.Random;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;
import org.narrowcast.collective.Transport;

/**
 * What the ranks of one lifetime agree on.
 *
 * @param victims a bit for each rank that is a process of its own
 * @param tcpRanks those below it use TCP
 * @param isDoomed whether the victims will be lost, and the others make calls until then
 * @param calls how many they all make, or the survivors after that
 */
record Plan(long seed, int size, int victims, int tcpRanks, boolean isDoomed, int calls) {
  /** Longer than the soak waits, so that no timeout hides a hang. */
  private static final Duration TIMEOUT = Duration.ofMinutes(10);

  static Plan draw(Random random, int leastSize, int victimCount, boolean isDoomed, int mostCalls) {
    int size = random.nextInt(leastSize, 9);
    int victims = 0;
    while (Integer.bitCount(victims) < victimCount) {
      victims |= 1 << random.nextInt(size);
    }
    int tcpRanks = random.nextBoolean() ? 0 : 1 + random.nextInt(size);
    return new Plan(
        random.nextLong(), size, victims, tcpRanks, isDoomed, 1 + random.nextInt(mostCalls));
  }

  boolean isVictim(int rank) {
    return (victims >> rank & 1) != 0;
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
