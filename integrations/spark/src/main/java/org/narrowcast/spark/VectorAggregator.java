package org.narrowcast.spark;

import java.util.Arrays;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.expressions.Aggregator;
import org.jspecify.annotations.Nullable;

/**
 * Sums or averages encoded vectors in float64. The running total is the sums followed by the number
 * of rows, and is empty before the first.
 */
final class VectorAggregator extends Aggregator<byte @Nullable [], double[], byte @Nullable []> {
  private static final long serialVersionUID = 1;

  private final boolean averages;

  VectorAggregator(boolean averages) {
    this.averages = averages;
  }

  @Override
  public double[] zero() {
    return new double[0];
  }

  @Override
  public double[] reduce(double[] total, byte @Nullable [] value) {
    if (value == null) {
      return total;
    }
    double[] values = EncodedVectors.decode(value);
    double[] row = Arrays.copyOf(values, values.length + 1);
    row[values.length] = 1;
    return merge(total, row);
  }

  @Override
  public double[] merge(double[] total, double[] more) {
    if (total.length == 0 || more.length == 0) {
      return total.length == 0 ? more : total;
    }
    if (total.length != more.length) {
      throw new IllegalArgumentException(
          "vectors of %d and %d elements cannot be added"
              .formatted(total.length - 1, more.length - 1));
    }
    for (int i = 0; i < total.length; i++) {
      total[i] += more[i];
    }
    return total;
  }

  @Override
  public byte @Nullable [] finish(double[] total) {
    if (total.length == 0) {
      return null;
    }
    double divisor = averages ? total[total.length - 1] : 1;
    double[] result = Arrays.stream(total, 0, total.length - 1).map(sum -> sum / divisor).toArray();
    return EncodedVectors.encode(result, Encoding.parse("float64"));
  }

  @Override
  public Encoder<double[]> bufferEncoder() {
    return Encoders.javaSerialization(double[].class);
  }

  @Override
  public Encoder<byte @Nullable []> outputEncoder() {
    return Encoders.BINARY();
  }
}
