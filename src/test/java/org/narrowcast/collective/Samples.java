package org.narrowcast.collective;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

/** Each rank's test data, which every rank can work out. */
final class Samples {
  private Samples() {}

  /** Values of many magnitudes, so that a sum in another order has other bits. */
  static float[] floats(int rank, int count) {
    Random random = new Random(1000L * count + rank);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = Math.scalb(random.nextFloat() - 0.5f, -random.nextInt(8));
    }
    return values;
  }

  /** The true sum of all ranks' {@link #floats}, rounded once. */
  static float[] sum(int size, int count) {
    return trueSum(IntStream.range(0, size).mapToObj(rank -> floats(rank, count)).toList(), count);
  }

  /** The terms must be of like magnitude, so that a double holds their sum until it is rounded. */
  static float[] trueSum(List<float[]> terms, int count) {
    double[] total = new double[count];
    // The sum of nothing but -0 is -0.
    Arrays.fill(total, -0.0);
    for (float[] term : terms) {
      Arrays.setAll(total, i -> total[i] + term[i]);
    }
    float[] sum = new float[count];
    for (int i = 0; i < count; i++) {
      sum[i] = (float) total[i];
    }
    return sum;
  }

  /** Their float32 sum, in rank order. */
  static float[] wideSum(int size, int count) {
    float[] sum = floats(0, count);
    for (int rank = 1; rank < size; rank++) {
      float[] term = floats(rank, count);
      for (int i = 0; i < count; i++) {
        sum[i] += term[i];
      }
    }
    return sum;
  }

  static byte[] bytes(int rank, int count) {
    byte[] bytes = new byte[count];
    new Random(1000L * count + rank).nextBytes(bytes);
    return bytes;
  }

  static Tensor tensor(DataType type, byte[] bytes) {
    Tensor tensor = Tensor.zeros(type, Device.CPU, bytes.length * 8L / type.bits());
    tensor.copyFrom(bytes);
    return tensor;
  }

  static Tensor zeros(DataType type, long count) {
    return Tensor.zeros(type, Device.CPU, count);
  }
}
