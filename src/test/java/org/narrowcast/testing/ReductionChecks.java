package org.narrowcast.testing;

import java.util.List;
import java.util.Random;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;

/** Holds {@link Reduction#apply} to the oracle. */
public final class ReductionChecks {
  private ReductionChecks() {}

  /** Where the types allow it, half the calls write over one of their inputs. */
  public static void assertReduces(
      Device device, Reduction reduction, List<Codes> inputs, DataType type, Random random) {
    try (Arena arena = new Arena(device)) {
      int offset = random.nextInt(2);
      List<Tensor> tensors = inputs.stream().map(it -> arena.holding(it, offset)).toList();
      boolean inPlace = type == inputs.get(0).type() && random.nextBoolean();
      Tensor output =
          inPlace ? Types.pick(tensors, random) : arena.junk(type, inputs.get(0).count(), offset);
      reduction.apply(tensors, output);
      ReductionOracle.reduce(reduction, inputs, type)
          .assertHeldBy(
              output,
              i ->
                  reduction
                      + " of "
                      + inputs.get(0).type()
                      + " "
                      + inputs.stream().map(it -> it.valueAt(i)).toList());
    }
  }
}
