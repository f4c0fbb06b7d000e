package org.narrowcast.soak;

/** What a soak has done so far. Any thread may use it. */
final class Tally {
  private long collectives;
  private long lifetimes;
  private long killsInJoins;
  private long kills;
  private long cuts;
  private long slowestKillMillis;
  private long slowestCutMillis;

  synchronized void countLifetime(long calls) {
    lifetimes++;
    collectives += calls;
  }

  synchronized void countKillInJoin() {
    killsInJoins++;
  }

  synchronized void countKills(int count, long millis) {
    kills += count;
    slowestKillMillis = Math.max(slowestKillMillis, millis);
  }

  synchronized void countCut(long millis) {
    cuts++;
    slowestCutMillis = Math.max(slowestCutMillis, millis);
  }

  /** The kills and cuts after which the survivors have carried on. */
  synchronized long losses() {
    return kills + cuts;
  }

  @Override
  public synchronized String toString() {
    return ("%d collectives in %d jobs; %d kills ended a join; the survivors finished within %d ms"
            + " of %d kills, and within %d ms of %d cuts")
        .formatted(
            collectives, lifetimes, killsInJoins, slowestKillMillis, kills, slowestCutMillis, cuts);
  }
}
