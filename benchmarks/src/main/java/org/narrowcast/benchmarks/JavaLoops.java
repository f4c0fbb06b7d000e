package org.narrowcast.benchmarks;

import org.narrowcast.DataType;

/** What a careful Java programmer would write for an 8-bit float without this library. */
final class JavaLoops {
  private JavaLoops() {}

  static Runnable decode(DataType type, byte[] codes) {
    float[] table = valuesOf(type);
    float[] values = new float[codes.length];
    return () -> {
      for (int i = 0; i < codes.length; i++) {
        values[i] = table[codes[i] & 0xFF];
      }
    };
  }

  /** Adds in float32, and narrows with a second table, indexed by a float's upper 16 bits. */
  static Runnable sum(DataType type, byte[][] inputs) {
    float[] table = valuesOf(type);
    byte[] codeOf = new byte[1 << 16];
    for (int upper = 0; upper < codeOf.length; upper++) {
      codeOf[upper] = (byte) type.encode(Float.intBitsToFloat(upper << 16));
    }
    byte[] output = new byte[inputs[0].length];
    return () -> {
      for (int i = 0; i < output.length; i++) {
        float sum = 0;
        for (byte[] input : inputs) {
          sum += table[input[i] & 0xFF];
        }
        output[i] = codeOf[Float.floatToRawIntBits(sum) >>> 16];
      }
    };
  }

  private static float[] valuesOf(DataType type) {
    float[] table = new float[256];
    for (int code = 0; code < table.length; code++) {
      table[code] = (float) type.decode(code);
    }
    return table;
  }
}
