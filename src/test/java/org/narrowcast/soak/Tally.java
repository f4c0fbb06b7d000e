package org.narrowcast.soak;

/** What a soak has done so far. */
final class Tally {
  long collectives;
  long lifetimes;
  long killsInJoins;
  long killsInCalls;
  long slowestFailureMillis;

  @Override
  public String toString() {
    return "%d collectives, %d lifetimes; kills ended %d joins and %d calls, within %d ms"
        .formatted(collectives, lifetimes, killsInJoins, killsInCalls, slowestFailureMillis);
  }
}
