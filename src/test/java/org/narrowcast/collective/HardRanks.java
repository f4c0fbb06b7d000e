package org.narrowcast.collective;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.HardSums;
import org.narrowcast.testing.ReductionOracle;

/** Allreduces of {@link HardSums}, with the oracle's results. Every process draws the same. */
final class HardRanks {
  private static final int COUNT = 9_001;

  private record Case(Reduction reduction, List<Codes> inputs, Codes expected) {}

  private final List<Case> cases = new ArrayList<>();

  HardRanks(int size) {
    Random random = new Random(size);
    for (String name : List.of("e5m2", "float16", "bfloat16", "float32", "float64", "complex64")) {
      DataType type = DataType.parse(name);
      List<Codes> tiles = HardSums.draw(type, size, 101, random);
      List<Codes> inputs = tiles.stream().map(it -> it.repeatedTo(COUNT)).toList();
      for (Reduction reduction : List.of(Reduction.sum(), Reduction.avg())) {
        Codes expected = ReductionOracle.reduce(reduction, tiles, type).repeatedTo(COUNT);
        cases.add(new Case(reduction, inputs, expected));
      }
    }
  }

  /** Sums work in place on aligned data, and averages on data at an odd offset. */
  void check(Communicator world, Device device) {
    for (Case each : cases) {
      try (Arena arena = new Arena(device)) {
        int offset = each.reduction().operator() == Reduction.Operator.SUM ? 0 : 1;
        Tensor data = arena.holding(each.inputs().get(world.rank()), offset);
        world.allReduce(data, each.reduction());
        each.expected().assertHeldBy(data, i -> each.reduction() + " on rank " + world.rank());
      }
    }
  }
}
