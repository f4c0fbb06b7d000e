package org.narrowcast.spark;

import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.narrowcast.DataType;

/**
 * Encodes a vector only if the encoding can hold it. Floats may round, but no value may be clipped,
 * no integer type may drop a fraction, and no vector may be so small that it is lost as a whole.
 */
final class CheckedEncoder {
  /** The most that any scheme changes a value by, as a part of the vector's largest: mxfp4's. */
  private static final double MOST_ERROR = 0.25;

  /** Below this, float32 scales and values start to lose bits. */
  private static final double LEAST_SCALED = 0x1p-100;

  private CheckedEncoder() {}

  /** Throws {@link IllegalArgumentException} with an encoding that would do. */
  static byte[] encode(double[] values, Encoding encoding) {
    byte[] encoded = EncodedVectors.encode(values, encoding);
    double largest = 0;
    boolean isFinite = true;
    for (double value : values) {
      isFinite &= Double.isFinite(value);
      largest = Double.isFinite(value) ? Math.max(largest, Math.abs(value)) : largest;
    }
    int misfit = firstMisfit(values, largest, isFinite, encoding, encoded);
    if (misfit >= 0) {
      throw new IllegalArgumentException(
          "%s cannot hold element %d of a vector: %s would be stored as %s. Use '%s', which can"
              .formatted(
                  encoding.name(),
                  misfit,
                  values[misfit],
                  EncodedVectors.decode(encoded)[misfit],
                  better(encoding.type(), largest, isFinite)));
    }
    return encoded;
  }

  private static int firstMisfit(
      double[] values, double largest, boolean isFinite, Encoding encoding, byte[] encoded) {
    DataType type = encoding.type();
    boolean isScaled = encoding.scheme() != null;
    if (!isScaled && type.kind() != DataType.Kind.REAL) {
      double[] stored = EncodedVectors.decode(encoded);
      return first(values, i -> stored[i] != values[i]);
    }
    if (type.bits() >= Double.SIZE) {
      return -1;
    }
    double limit = isScaled ? Float.MAX_VALUE : type.largest();
    if (largest > limit) {
      return first(values, i -> Double.isFinite(values[i]) && Math.abs(values[i]) > limit);
    }
    if (isScaled && !isFinite) { // It would make its whole block NaN.
      return first(values, i -> !Double.isFinite(values[i]));
    }
    if (isFinite && largest >= (isScaled ? LEAST_SCALED : type.smallestNormal())) {
      return -1;
    }
    double[] stored = EncodedVectors.decode(encoded);
    return first(
        values,
        i ->
            Double.compare(stored[i], values[i]) != 0
                && !(Math.abs(stored[i] - values[i]) <= MOST_ERROR * largest));
  }

  private static int first(double[] values, IntPredicate isMisfit) {
    return IntStream.range(0, values.length).filter(isMisfit).findFirst().orElse(-1);
  }

  private static String better(DataType type, double largest, boolean isFinite) {
    if (largest > DataType.BFLOAT16.largest() || (largest != 0 && largest < LEAST_SCALED)) {
      return "float64";
    }
    if (!isFinite || type.bits() > 8) {
      return type.bits() > 16 ? "float64" : "bfloat16";
    }
    return switch (type.bits()) {
      case 4 -> "nvfp4";
      case 6 -> "mxfp6-e2m3";
      default -> type.kind() == DataType.Kind.REAL ? type + "/row" : "int8/row";
    };
  }
}
