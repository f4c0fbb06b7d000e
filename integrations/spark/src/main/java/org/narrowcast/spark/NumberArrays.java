package org.narrowcast.spark;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.narrowcast.DataType;

/**
 * The loops that a sum needs on {@code float[]} or on {@code double[]}. Each is short and has one
 * index, so that the JIT compiler vectorizes it.
 */
abstract class NumberArrays<A> implements Serializable {
  private static final long serialVersionUID = 1;

  final DataType type;

  private NumberArrays(DataType type) {
    this.type = type;
  }

  abstract A zeros(int length);

  abstract boolean isZero(A chunk);

  abstract void write(A values, int from, int count, ByteBuffer bytes);

  abstract void read(ByteBuffer bytes, A values, int from, int count);

  /**
   * Splits each {@code a + b} into two numbers with exactly that sum: the rounded sum and its
   * error, by Knuth's TwoSum. Where the sum would overflow, the two are {@code a} and {@code b}.
   */
  abstract void twoSum(A a, A b, A sums, A errors, A spare);

  static final class Floats extends NumberArrays<float[]> {
    private static final long serialVersionUID = 1;
    private static final float[] ZEROS = new float[Pieces.CHUNK];

    Floats() {
      super(DataType.FLOAT32);
    }

    @Override
    float[] zeros(int length) {
      return new float[length];
    }

    @Override
    boolean isZero(float[] chunk) {
      return Arrays.mismatch(chunk, 0, chunk.length, ZEROS, 0, chunk.length) < 0;
    }

    @Override
    void write(float[] values, int from, int count, ByteBuffer bytes) {
      bytes.asFloatBuffer().put(values, from, count);
    }

    @Override
    void read(ByteBuffer bytes, float[] values, int from, int count) {
      bytes.asFloatBuffer().get(values, from, count);
    }

    @Override
    void twoSum(float[] a, float[] b, float[] sums, float[] errors, float[] spare) {
      for (int i = 0; i < a.length; i++) {
        sums[i] = a[i] + b[i];
      }
      for (int i = 0; i < a.length; i++) {
        float fromB = sums[i] - a[i];
        errors[i] = (a[i] - (sums[i] - fromB)) + (b[i] - fromB);
      }
      for (int i = 0; i < a.length; i++) {
        spare[i] = errors[i] * 0 + 0; // NaN unless it is finite, and never -0.
      }
      if (isZero(spare)) {
        return;
      }
      for (int i = 0; i < a.length; i++) {
        if (!Float.isFinite(errors[i])) {
          boolean overflows = Float.isFinite(a[i]) && Float.isFinite(b[i]);
          sums[i] = overflows ? a[i] : sums[i];
          errors[i] = overflows ? b[i] : 0;
        }
      }
    }
  }

  static final class Doubles extends NumberArrays<double[]> {
    private static final long serialVersionUID = 1;
    private static final double[] ZEROS = new double[Pieces.CHUNK];

    Doubles() {
      super(DataType.FLOAT64);
    }

    @Override
    double[] zeros(int length) {
      return new double[length];
    }

    @Override
    boolean isZero(double[] chunk) {
      return Arrays.mismatch(chunk, 0, chunk.length, ZEROS, 0, chunk.length) < 0;
    }

    @Override
    void write(double[] values, int from, int count, ByteBuffer bytes) {
      bytes.asDoubleBuffer().put(values, from, count);
    }

    @Override
    void read(ByteBuffer bytes, double[] values, int from, int count) {
      bytes.asDoubleBuffer().get(values, from, count);
    }

    @Override
    void twoSum(double[] a, double[] b, double[] sums, double[] errors, double[] spare) {
      for (int i = 0; i < a.length; i++) {
        sums[i] = a[i] + b[i];
      }
      for (int i = 0; i < a.length; i++) {
        double fromB = sums[i] - a[i];
        errors[i] = (a[i] - (sums[i] - fromB)) + (b[i] - fromB);
      }
      for (int i = 0; i < a.length; i++) {
        spare[i] = errors[i] * 0 + 0; // NaN unless it is finite, and never -0.
      }
      if (isZero(spare)) {
        return;
      }
      for (int i = 0; i < a.length; i++) {
        if (!Double.isFinite(errors[i])) {
          boolean overflows = Double.isFinite(a[i]) && Double.isFinite(b[i]);
          sums[i] = overflows ? a[i] : sums[i];
          errors[i] = overflows ? b[i] : 0;
        }
      }
    }
  }
}
