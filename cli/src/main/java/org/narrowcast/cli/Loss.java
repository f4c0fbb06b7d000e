package org.narrowcast.cli;

import org.narrowcast.DataType;
import org.narrowcast.Tensor;
import org.narrowcast.internal.Survey;

/**
 * Counts the values that narrowing did more than round. A complex value counts as two.
 *
 * @param clipped those beyond the format's range
 * @param flushed those that were not zero and became zero
 * @param spoiled those that were finite and became infinite or NaN
 * @param lostNans NaNs that became numbers
 */
record Loss(long values, long clipped, long flushed, long spoiled, long lostNans) {
  static final Loss NONE = new Loss(0, 0, 0, 0, 0);

  /** Above this, a code that rounds up may overflow float32 when it is scaled back. */
  private static final double SAFELY_SCALED = Float.MAX_VALUE / 2;

  /** Measures what encoding did to {@code values}. */
  static Loss of(Tensor values, Encoded encoded, Scratch scratch) {
    DataType to = encoded.codes().type();
    boolean scaled = encoded.format().isScaled();
    if (Survey.takes(values.type())
        && (scaled ? !Deviation.scalesMayClip(encoded) : Survey.takes(to))) {
      // When everything is in range, which is usual, two counts of zeros tell the whole story.
      Survey before = Survey.of(values);
      if (before.largestMagnitude() <= (scaled ? SAFELY_SCALED : Kinds.largest(to))) {
        return new Loss(values.count(), 0, Survey.zerosIn(encoded.codes()) - before.zeros(), 0, 0);
      }
    }
    return Deviation.of(values, encoded, scratch).loss();
  }

  Loss plus(Loss other) {
    return new Loss(
        values + other.values,
        clipped + other.clipped,
        flushed + other.flushed,
        spoiled + other.spoiled,
        lostNans + other.lostNans);
  }

  boolean isAny() {
    return clipped + flushed + spoiled + lostNans > 0;
  }

  double share(long count) {
    return count == 0 ? 0 : (double) count / values;
  }

  /** "3 clipped (0.3%), 0 flushed to zero, of 1,000 values". */
  String describe() {
    return part(clipped, "clipped")
        + part(flushed, "flushed to zero")
        + (spoiled > 0 ? part(spoiled, "made infinite or NaN") : "")
        + (lostNans > 0 ? part(lostNans, "NaN made finite") : "")
        + "of "
        + Text.count(values, "value");
  }

  private String part(long count, String fate) {
    String percent = count == 0 ? "" : " (" + Text.percent(share(count)) + ")";
    return Text.count(count) + " " + fate + percent + ", ";
  }
}
