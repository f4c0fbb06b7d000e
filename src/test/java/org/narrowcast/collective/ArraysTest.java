package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.World.Links;

class ArraysTest {
  private static final long BEYOND_DOUBLES = (1L << 60) + 1;

  /** With a selector in Java, an array goes by way of a tensor. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void everyKindOfArrayIsReducedInItsOwnType(boolean hasSelector) {
    World.run(
        3,
        Links.MIXED,
        builder -> hasSelector ? builder.selector(request -> null) : builder,
        world -> {
          int[] ints = {world.rank(), (1 << 24) + 1};
          long[] longs = LongStream.range(0, 100_000).map(i -> BEYOND_DOUBLES + i).toArray();
          world.allReduce(ints, Reduction.sum());
          world.allReduce(longs, Reduction.sum());
          assertThat(ints).containsExactly(3, 3 * ((1 << 24) + 1));
          assertThat(longs)
              .isEqualTo(LongStream.range(0, 100_000).map(i -> 3 * (BEYOND_DOUBLES + i)).toArray());

          double[] doubles = {world.rank() + 0x1p-40};
          var unused = world.allReduceAsync(doubles, Reduction.avg());
          var unusedToo = world.allReduceAsync(ints, Reduction.avg());
          world.allReduceAsync(longs, Reduction.of(Reduction.Operator.BITWISE_XOR)).get();
          assertThat(doubles).containsExactly(1 + 0x1p-40);
          assertThat(longs[0]).isEqualTo(3 * BEYOND_DOUBLES);
        });
  }

  @Test
  void oneNumberComesBackReducedAndIntsDoNotWrap() {
    World.run(
        2,
        Links.SHM,
        world -> {
          float loss = world.allReduce(1f + world.rank(), Reduction.avg());
          assertThat(loss).isEqualTo(1.5f);
          assertThat(world.allReduce(0.1 * world.rank(), Reduction.max())).isEqualTo(0.1);
          assertThat(world.allReduce(Integer.MAX_VALUE, Reduction.sum())).isEqualTo((1L << 32) - 2);
        });
  }

  @Test
  void anArrayIsBroadcastToArraysAndTensors() {
    World.run(
        3,
        Links.MIXED,
        world -> {
          int rank = world.rank();
          float[] floats = {rank, -0f};
          double[] doubles = {rank + 0.1};
          long[] longs = {BEYOND_DOUBLES + rank};
          byte[] bytes = {(byte) -rank};
          world.broadcast(floats, 1);
          world.broadcast(doubles, 2);
          world.broadcast(longs, 0);
          world.broadcast(bytes, 2);
          world.broadcast(new int[0], 0);
          assertThat(floats).containsExactly(1, -0f);
          assertThat(doubles).containsExactly(2.1);
          assertThat(longs).containsExactly(BEYOND_DOUBLES);
          assertThat(bytes).containsExactly(-2);
          assertThatIllegalArgumentException().isThrownBy(() -> world.broadcast(floats, 3));

          int[] ints = {rank, 7};
          if (rank == 0) {
            try (Tensor tensor = Tensor.of(ints)) {
              world.broadcast(tensor, 1);
              tensor.copyTo(ints);
            }
          } else {
            world.broadcast(ints, 1);
          }
          assertThat(ints).containsExactly(1, 7);
        });
  }
}
