package org.narrowcast.cli.write;

import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.cli.pieces.Scratch;

/** What a narrow reduction is judged against: the same one in float64. */
final class Reference {
  private Reference() {}

  /** Integers that keep their type are not rounded, so they are their own reference. */
  static boolean isNeeded(DataType input, DataType result) {
    return Kinds.isFloating(input) || input != result;
  }

  /** Takes inputs on the scratch's device, and returns a CPU tensor. */
  static Tensor of(Reduction.Operator operator, List<Tensor> inputs, Scratch scratch) {
    DataType type = inputs.get(0).type();
    DataType wide = Kinds.atLeastDouble(type);
    Reduction reduction = Reduction.of(operator);
    Tensor result = scratch.takeOnDevice(wide, inputs.get(0).count());
    (Kinds.isFloating(type) ? reduction.accumulateIn(wide) : reduction).apply(inputs, result);
    return scratch.toHost(result);
  }
}
