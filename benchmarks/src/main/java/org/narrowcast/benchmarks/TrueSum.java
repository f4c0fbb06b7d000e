package org.narrowcast.benchmarks;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/** The sum of all ranks' {@link Inputs}, added as integers and rounded to nearest-even here. */
final class TrueSum {
  /** Every float is a whole multiple of 2^-149. */
  private static final int UNIT_EXPONENT = -149;

  private static final BigDecimal UNITS_IN_ONE = BigDecimal.valueOf(2).pow(-UNIT_EXPONENT);

  /**
   * @param digits the bits of a significand
   * @param finest the exponent of the smallest value
   * @param largest where a sum saturates
   */
  private record Format(int digits, int finest, float largest) {
    static Format of(DataType type) {
      return switch (type) {
        case FLOAT32 -> new Format(24, -149, Float.POSITIVE_INFINITY);
        case BFLOAT16 -> new Format(8, -133, Float.POSITIVE_INFINITY);
        case FLOAT8_E4M3FN -> new Format(4, -9, 448);
        default -> throw new IllegalArgumentException("no sum of " + type + " can be checked");
      };
    }

    float round(BigInteger units) {
      int dropped = Math.max(units.abs().bitLength() - digits, finest - UNIT_EXPONENT);
      BigDecimal step = new BigDecimal(BigInteger.ONE.shiftLeft(dropped));
      int steps = new BigDecimal(units).divide(step, 0, RoundingMode.HALF_EVEN).intValueExact();
      float value = (float) Math.scalb((double) steps, dropped + UNIT_EXPONENT);
      return Math.max(-largest, Math.min(value, largest));
    }
  }

  /** The inputs repeat, so the sum does. */
  private final float[] period;

  private final float[] actual;

  TrueSum(Inputs inputs, DataType type, int ranks, int count) {
    float[] sample = inputs.sampleAs(type);
    BigInteger[] units = new BigInteger[sample.length];
    for (int i = 0; i < units.length; i++) {
      units[i] = new BigDecimal(sample[i]).multiply(UNITS_IN_ONE).toBigIntegerExact();
    }
    Format format = Format.of(type);
    period = new float[Math.min(count, sample.length)];
    for (int i = 0; i < period.length; i++) {
      BigInteger sum = BigInteger.ZERO;
      for (int rank = 0; rank < ranks; rank++) {
        sum = sum.add(units[inputs.position(rank, i)]);
      }
      period[i] = format.round(sum);
    }
    actual = new float[count];
  }

  /** Throws unless every element of a rank's output is the true sum. */
  void check(int rank, Tensor output) {
    output.copyTo(actual);
    for (int from = 0; from < actual.length; from += period.length) {
      for (int i = 0; i < Math.min(period.length, actual.length - from); i++) {
        if (actual[from + i] != period[i]) {
          throw new IllegalStateException(
              "element %d of rank %d is %s, but the true sum is %s"
                  .formatted(from + i, rank, actual[from + i], period[i]));
        }
      }
    }
  }
}
