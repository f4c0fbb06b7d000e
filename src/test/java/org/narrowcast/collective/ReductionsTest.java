package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT8_E4M3B15;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Rounding;
import org.narrowcast.Tensor;
import org.narrowcast.collective.World.Links;

class ReductionsTest {
  private static final int[] COUNTS = {0, 1, 2, 5, 127, 129, 4097, 70_001, 1_000_003};

  @ParameterizedTest
  @CsvSource({
    "1, SHM, auto",
    "2, SHM, allpairs",
    "2, SHM, rsag",
    "2, TCP, allpairs",
    "3, TCP, rsag",
    "4, MIXED, auto",
    "5, SHM, auto"
  })
  void allReduceGivesTheTrueSumAndTouchesNoNeighbour(int size, Links links, String algorithm) {
    World.run(
        size,
        links,
        builder -> builder.algorithm(algorithm),
        world -> {
          for (int count : COUNTS) {
            float[] mine = Samples.floats(world.rank(), count);
            float[] expected = new float[count + 6];
            System.arraycopy(Samples.sum(size, count), 0, expected, 3, count);
            try (Tensor input = Tensor.of(mine);
                Tensor padded = Samples.zeros(FLOAT32, count + 6)) {
              Tensor middle = padded.slice(3, count + 3);
              world.allReduce(input, middle, Reduction.sum());
              assertArrayEquals(expected, padded.toFloatArray(), "out of place, " + count);
              assertArrayEquals(mine, input.toFloatArray());

              middle.copyFrom(mine);
              world.allReduce(middle, Reduction.sum());
              assertArrayEquals(expected, padded.toFloatArray(), "in place, " + count);

              world.allReduce(input, Reduction.sum().wide());
              assertArrayEquals(Samples.wideSum(size, count), input.toFloatArray(), "wide");
            }
          }
        });
  }

  @ParameterizedTest
  @CsvSource({"2, SHM", "3, MIXED"})
  void anArrayAndATensorMeetInOneCall(int size, Links links) {
    World.run(
        size,
        links,
        world -> {
          for (int count : COUNTS) {
            float[] values = Samples.floats(world.rank(), count);
            if (world.rank() == 0) {
              try (Tensor tensor = Tensor.of(values)) {
                world.allReduce(tensor, Reduction.sum());
                tensor.copyTo(values);
              }
            } else {
              world.allReduce(values, Reduction.sum());
            }
            assertArrayEquals(Samples.sum(size, count), values);
          }
          double[] doubles = {1 + Math.scalb((double) world.rank(), -50)};
          world.allReduce(doubles, Reduction.max());
          assertThat(doubles).containsExactly(1 + Math.scalb(size - 1.0, -50));
        });
  }

  @Test
  void aRankThatWaitsWithAnArrayLetsTheCollectorRun() {
    World.run(
        2,
        Links.SHM,
        world -> {
          if (world.rank() == 1) {
            Thread.sleep(100);
            System.gc();
          }
          float[] values = {1, 2};
          world.allReduce(values, Reduction.sum());
          assertThat(values).containsExactly(2, 4);
        });
  }

  @ParameterizedTest
  @CsvSource({"1, SHM, auto", "3, SHM, allpairs", "3, MIXED, rsag"})
  void reduceAndReduceScatterGiveTheirPartOfTheSameSum(int size, Links links, String algorithm) {
    World.run(
        size,
        links,
        builder -> builder.algorithm(algorithm),
        world -> {
          for (int share : new int[] {0, 1, 129, 100_003}) {
            int count = share * size;
            int rank = world.rank();
            float[] mine = Samples.floats(rank, count);
            float[] sum = Samples.sum(size, count);
            float[] myShare = Arrays.copyOfRange(sum, rank * share, (rank + 1) * share);
            try (Tensor data = Tensor.of(mine);
                Tensor part = Samples.zeros(FLOAT32, share)) {
              world.reduceScatter(data, part, Reduction.sum());
              assertArrayEquals(myShare, part.toFloatArray());

              world.reduce(data, Reduction.sum(), size - 1);
              assertArrayEquals(rank == size - 1 ? sum : mine, data.toFloatArray());

              data.copyFrom(mine);
              Tensor inPlace = data.slice((long) rank * share, (rank + 1L) * share);
              world.reduceScatter(data, inPlace, Reduction.sum());
              assertArrayEquals(myShare, inPlace.toFloatArray());
            }
          }
        });
  }

  @Test
  void aWideAccumulatorKeepsWhatANarrowOneLoses() {
    World.run(
        3,
        Links.SHM,
        world -> {
          try (Tensor floats = Tensor.of(world.rank() == 0 ? 256f : 1f);
              Tensor narrow = floats.to(BFLOAT16);
              Tensor wide = floats.to(BFLOAT16)) {
            world.allReduce(narrow, Reduction.sum().auto());
            world.allReduce(wide, Reduction.sum().wide());
            assertThat(narrow.toFloatArray()).containsExactly(256);
            assertThat(wide.toFloatArray()).containsExactly(258);
          }
        });
  }

  @ParameterizedTest
  @CsvSource({"2, allpairs", "5, allpairs", "5, rsag"})
  void hardSumsOfRanksMatchTheOracle(int size, String algorithm) {
    HardRanks cases = new HardRanks(size);
    World.run(
        size,
        Links.MIXED,
        builder -> builder.algorithm(algorithm),
        world -> cases.check(world, Device.CPU));
  }

  @Test
  void sixteenQuartersInE5m2SumToFour() {
    World.run(
        16,
        Links.SHM,
        world -> {
          try (Tensor quarter = Tensor.of(0.25f);
              Tensor narrow = quarter.to(DataType.FLOAT8_E5M2)) {
            world.allReduce(narrow, Reduction.sum());
            assertThat(narrow.toFloatArray()).containsExactly(4);
          }
        });
  }

  @ParameterizedTest
  @CsvSource({"aab, allpairs", "aab, rsag", "abaab, tree", "abcab, doubling"})
  void everyReductionOfEveryTypeEqualsTheLocalOne(String hosts, String algorithm) {
    World.onHosts(
        hosts,
        Transport.AUTO,
        algorithm,
        world -> {
          for (DataType type : DataType.values()) {
            for (Reduction.Operator operator : Reduction.Operator.values()) {
              Reduction plain = Reduction.of(operator);
              for (Reduction reduction :
                  List.of(plain, plain.auto(), plain.wide(), plain.exact())) {
                if (reduction.supports(type, Device.CPU)) {
                  assertEqualsLocal(world, type, type, 131, reduction);
                }
              }
            }
          }
          Reduction stochastic = Reduction.sum().cast(Cast.of(Rounding.STOCHASTIC).seed(7));
          assertEqualsLocal(world, BFLOAT16, BFLOAT16, 500_001, stochastic);
          assertEqualsLocal(world, FLOAT8_E4M3B15, FLOAT32, 500_001, Reduction.avg());
          assertEqualsLocal(world, FLOAT32, FLOAT8_E4M3B15, 500_001, Reduction.max());
        });
  }

  @ParameterizedTest
  @CsvSource({"SHM", "MIXED"})
  void thirtyTwoRanksGiveTheRightBits(Links links) {
    float[] small = Samples.sum(32, 3);
    float[] large = Samples.sum(32, 600_001);
    World.run(
        32,
        links,
        world -> {
          for (float[] expected : List.of(small, large)) {
            float[] values = Samples.floats(world.rank(), expected.length);
            world.allReduce(values, Reduction.sum());
            assertArrayEquals(expected, values);
          }
        });
  }

  private static void assertEqualsLocal(
      Communicator world, DataType from, DataType to, int count, Reduction reduction) {
    List<Tensor> inputs = new ArrayList<>();
    try (Tensor expected = Samples.zeros(to, count);
        Tensor actual = Samples.zeros(to, count)) {
      for (int rank = 0; rank < world.size(); rank++) {
        inputs.add(Samples.tensor(from, Samples.bytes(rank, (int) from.byteSize(count))));
      }
      reduction.apply(inputs, expected);
      world.allReduce(inputs.get(world.rank()), actual, reduction);
      assertArrayEquals(expected.toByteArray(), actual.toByteArray(), from + " " + reduction);
    } finally {
      inputs.forEach(Tensor::close);
    }
  }
}
