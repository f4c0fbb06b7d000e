package org.narrowcast.cli.pieces;

import java.util.function.LongUnaryOperator;
import org.narrowcast.DataType;
import org.narrowcast.Quantization.ScaleRule;
import org.narrowcast.Survey;
import org.narrowcast.Tensor;
import org.narrowcast.cli.text.Text;

/**
 * Counts the values that narrowing did more than round. A complex value counts as two.
 *
 * @param clipped those beyond the format's range
 * @param flushed those that were not zero and became zero
 * @param spoiled those that were finite and became infinite or NaN
 * @param lostNans NaNs that became numbers
 */
public record Loss(long values, long clipped, long flushed, long spoiled, long lostNans) {
  /** That of no values. */
  public static final Loss NONE = new Loss(0, 0, 0, 0, 0);

  /** Above this, a value may be held below its nearest code, or be beyond float32 altogether. */
  private static final double SAFELY_SCALED = Float.MAX_VALUE / 2;

  /** Measures what encoding did to {@code values}. */
  public static Loss of(Tensor values, Encoded encoded, Scratch scratch) {
    DataType to = encoded.codes().type();
    boolean scaled = encoded.format().isScaled();
    if (Survey.takes(values.type()) && (scaled || Kinds.isReal(to))) {
      // When everything is in range, which is usual, two counts of zeros tell what was flushed.
      Survey before = Survey.of(values);
      if (before.largestMagnitude() <= (scaled ? SAFELY_SCALED : Kinds.largest(to))) {
        long flushed = Survey.zerosIn(encoded.codes()) - before.zeros();
        return new Loss(values.count(), clippedByScales(values, encoded, scratch), flushed, 0, 0);
      }
    }
    return Deviation.of(values, encoded, scratch).loss();
  }

  /** Only a scale that is rounded down leaves a block's largest values out of range. */
  static long clippedByScales(Tensor values, Encoded encoded, Scratch scratch) {
    Tensor scales = encoded.scales();
    if (scales == null || encoded.format().scaling().scaleRule() != ScaleRule.E8M0_DOWN) {
      return 0;
    }
    if (MxClips.takes(values, scales)) {
      return MxClips.count(values, encoded.codes().type(), scales);
    }
    double[] scaleOfBlock = scales.toDoubleArray();
    double largest = encoded.codes().type().largest();
    long block = encoded.format().scaling().blockColumns();
    long columns = encoded.codes().shape()[1];
    long blocksInRow = (columns + block - 1) / block;
    long clipped = 0;
    long position = 0;
    for (Doubles doubles = new Doubles(values, scratch); doubles.hasNext(); ) {
      double[] run = doubles.next();
      for (int from = 0, to; from < run.length; position += to - from, from = to) {
        long column = position % columns;
        to = (int) Math.min(run.length, from + Math.min(block - column % block, columns - column));
        double scale = scaleOfBlock[(int) (position / columns * blocksInRow + column / block)];
        clipped += Double.isNaN(scale) ? 0 : countAbove(largest * scale, run, from, to);
      }
    }
    return clipped;
  }

  /** Counts by a difference's sign bit, since a branch would often be guessed wrong. */
  private static long countAbove(double limit, double[] values, int from, int to) {
    long count = 0;
    for (int i = from; i < to; i++) {
      count += Double.doubleToRawLongBits(limit - Math.abs(values[i])) >>> 63;
    }
    return count;
  }

  /** Changes each count, in a fixed order. */
  public Loss map(LongUnaryOperator change) {
    return new Loss(
        change.applyAsLong(values),
        change.applyAsLong(clipped),
        change.applyAsLong(flushed),
        change.applyAsLong(spoiled),
        change.applyAsLong(lostNans));
  }

  /** Adds the counts of other values. */
  public Loss plus(Loss other) {
    return new Loss(
        values + other.values,
        clipped + other.clipped,
        flushed + other.flushed,
        spoiled + other.spoiled,
        lostNans + other.lostNans);
  }

  /** Returns a count as a fraction of all the values. */
  public double share(long count) {
    return count == 0 ? 0 : (double) count / values;
  }

  /** "3 clipped (0.3%), 0 flushed to zero, of 1,000 values". */
  public String describe() {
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
