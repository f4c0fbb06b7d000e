package org.narrowcast.collective;

import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Rounding;

/** What a lossy wire does to values. */
final class WireOracle {
  private WireOracle() {}

  /** The error's norm over the expected values'. */
  static double distance(float[] actual, float[] expected) {
    double errors = 0;
    double values = 0;
    for (int i = 0; i < expected.length; i++) {
      errors += Math.pow(actual[i] - expected[i], 2);
      values += Math.pow(expected[i], 2);
    }
    return Math.sqrt(errors / values);
  }

  /** Quantizes and dequantizes as docs/arithmetic.md says, in plain Java. */
  static float[] roundTrip(Quantization wire, float[] values) {
    DataType code = wire.codeType();
    int block = wire.isScaled() ? (int) wire.blockColumns() : 1;
    float[] result = new float[values.length];
    for (int start = 0; start < values.length; start += block) {
      int end = Math.min(start + block, values.length);
      float largest = 0;
      for (int i = start; i < end; i++) {
        largest = Math.max(largest, Math.abs(values[i]));
      }
      float scale = largest == 0 ? 1 : scaleOf(wire, largest);
      for (int i = start; i < end; i++) {
        float scaled = values[i] / scale;
        double rounded =
            code == DataType.INT8
                ? Math.rint(scaled) + 0.0
                : code.decode(code.encode(scaled, Rounding.NEAREST_EVEN));
        result[i] = (float) rounded * scale;
      }
    }
    return result;
  }

  private static float scaleOf(Quantization wire, float largest) {
    float top = (float) wire.codeType().largest();
    return switch (wire.scaleRule()) {
      case NONE -> 1;
      case FLOAT32 -> largest / top;
      case TWO_LEVEL -> throw new AssertionError(wire + " is no wire");
      case E8M0_DOWN -> Math.scalb(1f, Math.getExponent(largest) - Math.getExponent(top));
      case E8M0_UP -> Math.scalb(1f, Math.getExponent(Math.nextDown((double) largest / top)) + 1);
    };
  }
}
