package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.collective.WireOracle.distance;
import static org.narrowcast.collective.WireOracle.roundTrip;

import java.util.Arrays;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;

/** Each letter of a layout is a rank, and names its host. */
class WireBetweenHostsTest {
  private static final Quantization INT8 = Quantization.parse("int8/128");

  @ParameterizedTest
  @CsvSource({
    "aabb, int8/128",
    "abcabca, e4m3fn/128",
    "abbbb, bf16",
    "aaabbb, mxfp4",
    "abcdefghijklmnopqrra, int8/100"
  })
  void eachHostQuantizesItsTrueSumOnce(String hosts, String name) {
    Quantization wire = Quantization.parse(name);
    for (int share : new int[] {1, 10_001}) {
      int count = share * hosts.length();
      float[] expected = sumOfHosts(hosts, wire, count, rank -> Samples.floats(rank, count));
      World.onHosts(
          hosts,
          world -> {
            try (Tensor data = Tensor.of(Samples.floats(world.rank(), count));
                Tensor part = Samples.zeros(FLOAT32, share)) {
              world.reduceScatter(data, part, Reduction.sum().wire(wire));
              int start = world.rank() * share;
              assertArrayEquals(
                  Arrays.copyOfRange(expected, start, start + share), part.toFloatArray());
              world.allReduce(data, Reduction.sum().wire(wire));
              assertArrayEquals(expected, data.toFloatArray());
            }
          });
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"int8/128", "e4m3fn/128", "bf16"})
  void theErrorIsLikeThatOnOneHost(String wire) {
    double onOneHost = errorOfAverage("aaaaaaaaaaaa", wire);
    assertThat(errorOfAverage("aaaabbbbcccc", wire)).isBetween(onOneHost / 4, 1.25 * onOneHost);
    assertThat(errorOfAverage("abbbbbbbbbbb", wire)).isBetween(onOneHost / 4, 1.25 * onOneHost);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void errorFeedbackMakesTheMeanOfManyCallsTrue(boolean averages) {
    int count = 20_001;
    float[] mean = new float[count];
    World.onHosts("abaab", world -> WireTest.addMeanSumWithFeedback(world, averages, mean));
    // One call alone is off by 3%.
    assertThat(distance(mean, Samples.sum(5, count))).isLessThan(0.002);
  }

  @Test
  void anAverageOfValuesNearTheWiresLargestDoesNotOverflow() {
    World.onHosts(
        "aaabb",
        world -> {
          float[] values = {60_000, -60_000};
          world.allReduce(values, Reduction.avg().wire(Quantization.parse("fp16")));
          assertThat(values).containsExactly(60_000, -60_000);
        });
  }

  @Test
  void anAverageOfSmallValuesDoesNotUnderflowOnSmallHosts() {
    World.onHosts(
        "aaaaaaaabcdefghi",
        world -> {
          float[] values = {0x1p-7f};
          world.allReduce(values, Reduction.avg().wire(Quantization.parse("e4m3fn")));
          assertThat(values).containsExactly(0x1p-7f);
        });
  }

  @Test
  void ranksThatDifferOnTheAccumulatorAllFail() {
    World.onHosts(
        "aabb",
        Transport.AUTO,
        "tree",
        world -> {
          Reduction sum = world.rank() == 2 ? Reduction.sum().wide() : Reduction.sum();
          try (Tensor data = Samples.zeros(DataType.BFLOAT16, 1)) {
            assertThatThrownBy(() -> world.allReduce(data, sum.wire(DataType.BFLOAT16)))
                .hasMessageContainingAll("disagree", "sum, exact, wire", "sum in float32, wire");
          }
        });
  }

  @Test
  void forcingRsagQuantizesEachRank() {
    float[] expected = sumOfHosts("ab", INT8, 256, rank -> Samples.floats(rank, 256));
    World.onHosts(
        "aabb",
        Transport.AUTO,
        "rsag",
        world -> {
          int rank = world.rank();
          try (Tensor data = Tensor.of(rank < 2 ? Samples.floats(rank, 256) : new float[256]);
              Tensor part = Samples.zeros(FLOAT32, 64)) {
            world.reduceScatter(data, part, Reduction.sum().wire(INT8));
            assertArrayEquals(
                Arrays.copyOfRange(expected, 64 * rank, 64 * rank + 64), part.toFloatArray(), 0);
          }
        });
  }

  @Test
  void anOutputThatOverflowsLeavesNoResidual() {
    World.onHosts(
        "aabb",
        world -> {
          try (Tensor floats = Tensor.of(20_000f, 17_008f);
              Tensor data = floats.to(DataType.FLOAT16);
              Tensor residual = Samples.zeros(FLOAT32, 2)) {
            world.allReduce(data, Reduction.sum().wire(INT8), residual);
            assertThat(data.toFloatArray()).containsOnly(Float.POSITIVE_INFINITY);
            assertThat(residual.toFloatArray()).containsOnly(0);
          }
        });
  }

  @ParameterizedTest
  @CsvSource({"aa, float64", "aa, bfloat16", "aabb, float64", "aabb, bfloat16", "aabb, float16"})
  void aWireTakesOtherFloats(String hosts, String name) {
    DataType type = DataType.parse(name);
    int count = 70_001;
    // Multiples of 1/16, which every one of these types holds.
    IntFunction<float[]> inputs =
        rank -> {
          float[] values = Samples.floats(rank, count);
          for (int i = 0; i < count; i++) {
            values[i] = (float) Math.rint(values[i] * 256) / 16;
          }
          return values;
        };
    float[] sum = sumOfHosts(hosts.equals("aa") ? "ab" : hosts, INT8, count, inputs);
    World.onHosts(
        hosts,
        world -> {
          try (Tensor floats = Tensor.of(inputs.apply(world.rank()));
              Tensor data = floats.to(type);
              Tensor wide = Tensor.of(sum);
              Tensor expected = wide.to(type)) {
            double[] array = floats.toDoubleArray();
            world.allReduce(data, Reduction.sum().wire(INT8));
            assertArrayEquals(expected.toByteArray(), data.toByteArray());
            world.allReduce(array, Reduction.sum().wire(INT8));
            assertArrayEquals(wide.toDoubleArray(), array);
          }
        });
  }

  private static double errorOfAverage(String hosts, String wire) {
    int count = 20_000;
    float[] result = Samples.floats(0, count);
    Reduction average = Reduction.avg().wire(Quantization.parse(wire));
    World.onHosts(
        hosts,
        world ->
            world.allReduce(
                world.rank() == 0 ? result : Samples.floats(world.rank(), count), average));
    for (int i = 0; i < count; i++) {
      result[i] *= hosts.length();
    }
    return distance(result, Samples.sum(hosts.length(), count));
  }

  private static float[] sumOfHosts(
      String hosts, Quantization wire, int count, IntFunction<float[]> inputs) {
    IntFunction<float[]> sentBy =
        host -> {
          IntStream ranks = IntStream.range(0, hosts.length()).filter(r -> hosts.charAt(r) == host);
          return roundTrip(wire, Samples.trueSum(ranks.mapToObj(inputs).toList(), count));
        };
    return roundTrip(
        wire, Samples.trueSum(hosts.chars().distinct().mapToObj(sentBy).toList(), count));
  }
}
