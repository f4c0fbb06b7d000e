package org.narrowcast.io;

import java.util.TreeMap;

/** Tracks how far ranges that arrive in any order cover the numbers from 0 on. */
final class Coverage {
  private final TreeMap<Long, Long> ahead = new TreeMap<>();
  private long firstGap;

  synchronized void add(long start, long end) {
    ahead.merge(start, end, Math::max);
    while (!ahead.isEmpty() && ahead.firstKey() <= firstGap) {
      firstGap = Math.max(firstGap, ahead.pollFirstEntry().getValue());
    }
  }

  synchronized long firstGap() {
    return firstGap;
  }
}
