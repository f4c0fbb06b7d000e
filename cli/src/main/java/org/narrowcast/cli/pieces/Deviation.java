package org.narrowcast.cli.pieces;

import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/**
 * How far a result is from its reference, element by element, over the reference's finite values.
 */
public record Deviation(
    Loss loss,
    long compared,
    double squaredError,
    double squaredReference,
    double absoluteError,
    double worst) {
  /** That of no values. */
  public static final Deviation NONE = of(Loss.NONE);

  /** Counts alone, where no values were compared. */
  public static Deviation of(Loss loss) {
    return new Deviation(loss, 0, 0, 0, 0, 0);
  }

  /** Decodes a piece, and compares it with its reference. */
  public static Deviation of(Tensor reference, Encoded encoded, Scratch scratch) {
    Tensor result = encoded.decode(scratch);
    Doubles expected = new Doubles(asKindOf(result.type(), reference, scratch), scratch);
    Doubles actual = new Doubles(result, scratch);
    Range range = encoded.scales() == null ? Range.of(result.type()) : Range.of(DataType.FLOAT32);
    Deviation total = NONE;
    while (expected.hasNext()) {
      total = total.plus(compare(expected.next(), actual.next(), range));
    }
    Loss clipped = new Loss(0, Loss.clippedByScales(reference, encoded, scratch), 0, 0, 0);
    return total.plus(of(clipped));
  }

  private static Tensor asKindOf(DataType type, Tensor reference, Scratch scratch) {
    if (Kinds.isComplex(type) == Kinds.isComplex(reference.type())) {
      return reference;
    }
    Tensor complex = scratch.take(DataType.COMPLEX128, reference.count());
    complex.copyFrom(reference);
    return complex;
  }

  private static Deviation compare(double[] expected, double[] actual, Range range) {
    long clipped = 0;
    long flushed = 0;
    long spoiled = 0;
    long lostNans = 0;
    double squaredError = 0;
    double squaredReference = 0;
    double absoluteError = 0;
    double worst = 0;
    for (int i = 0; i < expected.length; i++) {
      double x = expected[i];
      double y = actual[i];
      double error = Math.abs(y - x);
      if (!(x >= range.lowest() && x <= range.highest() && error <= Double.MAX_VALUE)) {
        if (Double.isNaN(x)) {
          lostNans += Double.isNaN(y) ? 0 : 1;
          continue;
        }
        clipped += x != y && range.excludes(x) ? 1 : 0;
        if (Double.isInfinite(x)) {
          continue;
        }
        if (!Double.isFinite(y)) {
          spoiled++;
          error = Double.POSITIVE_INFINITY;
        }
      }
      flushed += Doubles.oneIfZero(y) & ~Doubles.oneIfZero(x);
      squaredError += error * error;
      squaredReference += x * x;
      absoluteError += error;
      if (error > worst) {
        worst = error;
      }
    }
    Loss loss = new Loss(expected.length, clipped, flushed, spoiled, lostNans);
    return new Deviation(
        loss, expected.length, squaredError, squaredReference, absoluteError, worst);
  }

  /** Pools this with the deviation of other values. */
  public Deviation plus(Deviation other) {
    return new Deviation(
        loss.plus(other.loss),
        compared + other.compared,
        squaredError + other.squaredError,
        squaredReference + other.squaredReference,
        absoluteError + other.absoluteError,
        Math.max(worst, other.worst));
  }

  /** The error's root mean square, over the reference's. */
  public double relativeRms() {
    return squaredError == 0 ? 0 : Math.sqrt(squaredError / squaredReference);
  }

  /** The mean of the errors' magnitudes. */
  public double meanAbsolute() {
    return absoluteError == 0 ? 0 : absoluteError / compared;
  }
}
