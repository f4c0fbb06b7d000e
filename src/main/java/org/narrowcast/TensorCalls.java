package org.narrowcast;

import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Abi.ncast_scaled;
import org.narrowcast.internal.Call;

/** The C ABI's operations along a tensor, one method for each. {@link Tensors} names their uses. */
final class TensorCalls {
  private TensorCalls() {}

  static void fold(Tensor input, @Nullable Tensor offsets, Tensor output, Reduction reduction) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_fold(
              call.input(input),
              offsets == null ? null : call.input(offsets),
              call.output(output),
              call.reduction(reduction),
              Call.stream(input.device())));
    }
  }

  static long locate(Tensor input, int operator) {
    try (Tensor index = Tensor.zeros(DataType.INT64, Device.CPU)) {
      locate(input, index, operator);
      return index.toLongArray()[0];
    }
  }

  static void locate(Tensor input, Tensor indices, int operator) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_locate(
              call.input(input),
              null,
              call.output(indices),
              operator,
              Call.stream(input.device())));
    }
  }

  static void dot(Tensor left, Tensor right, Tensor output) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_dot(
              call.input(left),
              call.input(right),
              call.output(output),
              Call.stream(left.device())));
    }
  }

  static void dotRows(Tensor matrix, Tensor query, Tensor scores) {
    try (Call call = Call.begin()) {
      dotRows(call, call.unscaled(call.input(matrix)), query, scores);
    }
  }

  static void dotRows(QuantizedTensor matrix, Tensor query, Tensor scores) {
    try (Call call = Call.begin()) {
      dotRows(call, call.scaledInputs(List.of(matrix)), query, scores);
    }
  }

  private static void dotRows(
      Call call, @Nullable ncast_scaled matrix, Tensor query, Tensor scores) {
    Call.check(
        Abi.ncast_dot_rows(
            matrix, call.input(query), call.output(scores), Call.stream(scores.device())));
  }

  static void norm(Tensor input, Tensor output) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_norm(call.input(input), call.output(output), Call.stream(input.device())));
    }
  }

  static void scan(Tensor input, Tensor output, int kind, Reduction reduction) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_scan(
              call.input(input),
              call.output(output),
              kind,
              call.reduction(reduction),
              Call.stream(input.device())));
    }
  }

  static void sort(Tensor keys, @Nullable Tensor values, Order order) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_sort(
              call.output(keys),
              values == null ? null : call.output(values),
              numberOf(order),
              Call.stream(keys.device())));
    }
  }

  static void argsort(Tensor keys, @Nullable Tensor sorted, Tensor indices, Order order) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_argsort(
              call.input(keys),
              sorted == null ? null : call.output(sorted),
              call.output(indices),
              numberOf(order),
              Call.stream(keys.device())));
    }
  }

  /** Takes {@code bins + 1} edges, or two to divide evenly. */
  static long[] histogram(Tensor samples, int bins, double[] edges) {
    if (bins < 1 || bins > Abi.NCAST_MOST_BINS) {
      throw new IllegalArgumentException(
          "a histogram has 1 to " + Abi.NCAST_MOST_BINS + " bins, not " + bins);
    }
    try (Tensor counts = Tensor.zeros(DataType.INT64, samples.device(), bins)) {
      histogram(samples, edges, counts);
      return counts.toLongArray();
    }
  }

  static void histogram(Tensor samples, double[] edges, Tensor counts) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_histogram(
              call.input(samples),
              edges,
              edges.length,
              call.output(counts),
              Call.stream(samples.device())));
    }
  }

  static void elementwise(
      double scale, Tensor left, int operator, @Nullable Tensor right, Tensor output) {
    try (Call call = Call.begin()) {
      Call.check(
          Abi.ncast_elementwise(
              scale,
              call.input(left),
              operator,
              right == null ? null : call.input(right),
              call.output(output),
              null,
              Call.stream(left.device())));
    }
  }

  /** Returns the one number that {@code operation} writes to a tensor. */
  static double number(Consumer<Tensor> operation) {
    try (Tensor result = Tensor.zeros(DataType.FLOAT64, Device.CPU)) {
      operation.accept(result);
      return result.toDoubleArray()[0];
    }
  }

  private static int numberOf(Order order) {
    return switch (order) {
      case ASCENDING -> Abi.NCAST_ASCENDING;
      case DESCENDING -> Abi.NCAST_DESCENDING;
    };
  }
}
