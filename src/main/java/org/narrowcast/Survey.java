package org.narrowcast;

import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Call;

/**
 * What one quick pass over a tensor on the CPU finds. The largest magnitude tells whether a cast
 * will clip, and the zeros before and after it tell how many values it flushed.
 *
 * <pre>{@code
 * Survey before = Survey.of(weights);
 * boolean fits = before.largestMagnitude() <= narrow.type().largest();
 * narrow.copyFrom(weights);
 * long flushed = Survey.zerosIn(narrow) - before.zeros();
 * }</pre>
 *
 * @param zeros how many values are zero, of either sign
 * @param largestMagnitude rounded to a double; NaN if any value is, and 0 if there are no values
 */
public record Survey(long zeros, double largestMagnitude) {
  /** Returns whether {@link #of} takes this type: a signed real float of 8 bits or more. */
  public static boolean takes(DataType type) {
    return type.kind() == DataType.Kind.REAL && type.bits() >= 8 && type != DataType.FLOAT8_E8M0FNU;
  }

  /**
   * Surveys a tensor.
   *
   * @throws UnsupportedOperationException if it is on a GPU, or {@link #takes} refuses its type
   */
  public static Survey of(Tensor values) {
    double[] largest = new double[1];
    long zeros = survey(values, largest);
    return new Survey(zeros, largest[0]);
  }

  /**
   * Only counts the zeros, and so also takes integers and the floats of 4 or 6 bits.
   *
   * @throws UnsupportedOperationException if the tensor is on a GPU, or has another type
   */
  public static long zerosIn(Tensor values) {
    return survey(values, null);
  }

  private static long survey(Tensor values, double @Nullable [] largest) {
    // The native pass reads codes as a sign and a magnitude, and would take 2^-127 for zero.
    if (values.type() == DataType.FLOAT8_E8M0FNU) {
      throw new UnsupportedOperationException(
          values + " cannot be surveyed; cast it to float32 first");
    }
    long[] zeros = new long[1];
    try (Call call = Call.begin()) {
      Call.check(Abi.ncast_survey(call.input(values), zeros, largest));
    }
    return zeros[0];
  }
}
