package org.narrowcast.cli.inspect;

import java.util.Arrays;

/** A histogram of magnitudes with one bin for each power of two. Threads may share it. */
final class Octaves {
  private static final int LOWEST = Double.MIN_EXPONENT - 1;
  static final int COUNT = Double.MAX_EXPONENT - LOWEST + 1;

  private final long[] counts = new long[COUNT];

  static int indexOf(double finite) {
    return Math.getExponent(finite) - LOWEST;
  }

  synchronized void add(long[] byIndex) {
    Arrays.setAll(counts, i -> counts[i] + byIndex[i]);
  }

  /** How many magnitudes lie from 2^exponent up to twice that. */
  synchronized long count(int exponent) {
    int index = exponent - LOWEST;
    return index < 0 || index >= COUNT ? 0 : counts[index];
  }

  synchronized long total() {
    return Arrays.stream(counts).sum();
  }

  /** The exponent of the bin in which this share of the magnitudes is reached; 0 with none. */
  synchronized int quantile(double share) {
    double wanted = Math.max(1, share * total());
    long seen = 0;
    for (int i = 0; i < COUNT; i++) {
      seen += counts[i];
      if (seen >= wanted) {
        return i + LOWEST;
      }
    }
    return 0;
  }
}
