package org.narrowcast.internal;

import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/**
 * What one quick pass over a CPU tensor finds.
 *
 * @param zeros how many values are zero, of either sign
 * @param largestMagnitude NaN if any value is
 */
public record Survey(long zeros, double largestMagnitude) {
  /** Returns whether {@link #of} takes this type. */
  public static boolean takes(DataType type) {
    return type.kind() == DataType.Kind.REAL && type.bits() >= 8 && type != DataType.FLOAT8_E8M0FNU;
  }

  /** Surveys real floats. */
  public static Survey of(Tensor values) {
    long[] zeros = new long[1];
    double[] largest = new double[1];
    try (Call call = Call.begin()) {
      Call.check(Abi.ncast_survey(call.input(values), zeros, largest));
    }
    return new Survey(zeros[0], largest[0]);
  }

  /** Counts the zeros among real floats or integers. */
  public static long zerosIn(Tensor values) {
    long[] zeros = new long[1];
    try (Call call = Call.begin()) {
      Call.check(Abi.ncast_survey(call.input(values), zeros, (double[]) null));
    }
    return zeros[0];
  }
}
