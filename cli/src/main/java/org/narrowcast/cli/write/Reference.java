package org.narrowcast.cli.write;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Reduction.Operator;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.cli.pieces.Scratch;

/** What a reduction is judged against: the same one into float64, where nothing wraps. */
final class Reference {
  private static final double END_OF_INT64 = 0x1p63;
  private static final double END_OF_UINT64 = 0x1p64;

  private Reference() {}

  /** Takes inputs on the scratch's device, and returns a CPU tensor. */
  static Tensor of(Operator operator, List<Tensor> inputs, Scratch scratch) {
    DataType type = inputs.get(0).type();
    Tensor result = scratch.takeOnDevice(Kinds.atLeastDouble(type), inputs.get(0).count());
    reduce(operator, inputs, result, scratch);
    Tensor reference = scratch.toHost(result);
    if (!Kinds.isFloating(type) && reachesEndOfLongs(reference)) {
      moveOffEnds(reference, operator, inputs.stream().map(scratch::toHost).toList(), scratch);
    }
    return reference;
  }

  private static void reduce(
      Operator operator, List<Tensor> inputs, Tensor result, Scratch scratch) {
    if (operator != Operator.PROD) {
      Reduction.of(operator).apply(inputs, result);
      return;
    }
    // No accumulator holds a product of longs, so the factors are widened first.
    List<Tensor> factors = new ArrayList<>();
    for (Tensor input : inputs) {
      Tensor factor =
          result.device().isCuda()
              ? scratch.takeOnDevice(result.type(), result.count())
              : scratch.take(result.type(), result.count());
      factor.copyFrom(input);
      factors.add(factor);
    }
    Reduction.prod().apply(factors, result);
  }

  private static boolean reachesEndOfLongs(Tensor reference) {
    return reference.count() > 0
        && (Tensors.max(reference) >= END_OF_INT64 || Tensors.min(reference) <= -END_OF_INT64);
  }

  /**
   * As doubles, the last long and the first number past it are the same. This moves those that are
   * past an end one step further, so that they count as clipped.
   */
  private static void moveOffEnds(
      Tensor reference, Operator operator, List<Tensor> inputs, Scratch scratch) {
    Tensor precise = scratch.take(DataType.FLOAT128, reference.count());
    reduce(operator, inputs, precise, scratch);
    double[] values = reference.toDoubleArray();
    for (int i = 0; i < values.length; i++) {
      double end = values[i];
      if (Math.abs(end) != END_OF_INT64 && end != END_OF_UINT64) {
        continue;
      }
      int side = precise.slice(i, i + 1).toBigDecimalArray()[0].compareTo(new BigDecimal(end));
      if (end > 0 ? side >= 0 : side < 0) {
        values[i] = end > 0 ? Math.nextUp(end) : Math.nextDown(end);
      }
    }
    reference.copyFrom(values);
  }
}
