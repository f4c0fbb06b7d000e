package org.narrowcast.cli.inspect;

import org.narrowcast.Tensor;
import org.narrowcast.cli.pieces.Doubles;
import org.narrowcast.cli.pieces.Scratch;

/**
 * The range of some values, and counts of the special ones. A complex value counts as two.
 *
 * @param min the least finite value; infinite if there is none
 */
record Spread(double min, double max, long zeros, long nans, long infinities) {
  static final Spread NONE =
      new Spread(Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 0, 0, 0);

  /** Also counts the magnitudes of the finite values that are not zero. */
  static Spread of(Tensor values, Octaves magnitudes, Scratch scratch) {
    double min = NONE.min;
    double max = NONE.max;
    long nans = 0;
    long infinities = 0;
    long[] byExponent = new long[Octaves.COUNT];
    long zeros = 0;
    for (Doubles doubles = new Doubles(values, scratch); doubles.hasNext(); ) {
      for (double value : doubles.next()) {
        if (Double.isFinite(value)) {
          byExponent[Octaves.indexOf(value)]++;
          zeros += Doubles.oneIfZero(value);
          if (value < min) {
            min = value;
          }
          if (value > max) {
            max = value;
          }
        } else if (Double.isNaN(value)) {
          nans++;
        } else {
          infinities++;
        }
      }
    }
    byExponent[Octaves.indexOf(0)] -= zeros;
    magnitudes.add(byExponent);
    return new Spread(min, max, zeros, nans, infinities);
  }

  Spread plus(Spread other) {
    return new Spread(
        Math.min(min, other.min),
        Math.max(max, other.max),
        zeros + other.zeros,
        nans + other.nans,
        infinities + other.infinities);
  }

  boolean hasRange() {
    return min <= max;
  }
}
