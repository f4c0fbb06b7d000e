package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.collective.WireOracle.distance;
import static org.narrowcast.collective.WireOracle.roundTrip;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collection;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.World.Links;
import org.narrowcast.io.Safetensors;

class WireTest {
  private static final Reduction INT8_SUM = Reduction.sum().wire(Quantization.parse("int8/128"));

  @ParameterizedTest
  @CsvSource({
    "1, SHM, auto, int8/128",
    "2, SHM, allpairs, int8/128",
    "3, MIXED, rsag, int8/128",
    "3, SHM, auto, int8/100",
    "4, TCP, rsag, e4m3fn/128",
    "3, SHM, rsag, bf16",
    "2, TCP, allpairs, fp16",
    "3, SHM, allpairs, mxfp8",
    "3, SHM, rsag, mxfp6-e2m3",
    "2, TCP, allpairs, mxfp6-e3m2",
    "3, SHM, rsag, mxfp4"
  })
  void everyReductionQuantizesSumsAndQuantizesAgain(
      int size, Links links, String algorithm, String name) {
    Quantization wire = Quantization.parse(name);
    Reduction average = Reduction.avg().wire(wire);
    int[] shares = {0, 1, 43, 129, 150_001};
    float[][] results = new float[shares.length][];
    Arrays.setAll(results, i -> average(wire, size, shares[i] * size));
    World.run(
        size,
        links,
        builder -> builder.algorithm(algorithm),
        world -> {
          for (int i = 0; i < shares.length; i++) {
            float[] mine = Samples.floats(world.rank(), shares[i] * size);
            float[] array = mine.clone();
            world.allReduce(array, average);
            assertArrayEquals(results[i], array, "allReduce");
            try (Tensor data = Tensor.of(mine)) {
              world.reduce(data, average, 0);
              assertArrayEquals(world.rank() == 0 ? results[i] : mine, data.toFloatArray());

              data.copyFrom(mine);
              int start = world.rank() * shares[i];
              Tensor share = data.slice(start, start + shares[i]);
              world.reduceScatter(data, share, average);
              System.arraycopy(results[i], start, mine, start, shares[i]);
              assertArrayEquals(mine, data.toFloatArray(), "reduceScatter in place");
            }
          }
        });
  }

  @Test
  void int8SendsAQuarterOfTheBytes() {
    World.run(
        2,
        Links.SHM,
        world -> {
          world.allReduce(new float[128 * 1000], INT8_SUM);
          assertThat(world.statistics().bytesSent()).isEqualTo((128 + Float.BYTES) * 1000);
        });
  }

  @ParameterizedTest
  @CsvSource({"int8/128, 0.012", "e4m3b15/128, 0.035", "e4m3fn/128, 0.035"})
  void realGradientsLoseLittle(String wire, double bound) {
    World.run(
        4,
        Links.SHM,
        world -> {
          double errors = 0;
          double values = 0;
          for (float[] gradient : gradients(world.rank())) {
            double[] exact = new double[gradient.length];
            Arrays.setAll(exact, i -> gradient[i]);
            world.allReduce(exact, Reduction.sum());
            world.allReduce(gradient, Reduction.sum().wire(Quantization.parse(wire)));
            for (int i = 0; i < exact.length; i++) {
              errors += Math.pow(gradient[i] - exact[i], 2);
              values += exact[i] * exact[i];
            }
          }
          assertThat(Math.sqrt(errors / values)).isBetween(bound / 10, bound);
        });
  }

  @Test
  void theErrorDoesNotGrowWithTheRanks() {
    assertThat(relativeError(16)).isLessThan(1.1 * relativeError(2));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void errorFeedbackMakesTheMeanOfManyCallsTrue(boolean averages) {
    int count = 70_001;
    float[] truth = Samples.sum(3, count);
    float[][] totals = new float[2][count];
    for (int run = 0; run < 2; run++) {
      float[] total = totals[run];
      String algorithm = run == 0 ? "allpairs" : "rsag";
      World.run(
          3,
          run == 0 ? Links.SHM : Links.TCP,
          builder -> builder.algorithm(algorithm),
          world -> addMeanSumWithFeedback(world, averages, total));
    }
    assertArrayEquals(totals[0], totals[1], "the bits depend on the algorithm");
    // One call alone is off by 3%.
    assertThat(distance(totals[0], truth)).isLessThan(0.002);
  }

  @Test
  void aDivergedStepShowsButDoesNotStayInTheResidual() {
    World.run(
        2,
        Links.SHM,
        world -> {
          try (Tensor residual = Samples.zeros(FLOAT32, 2);
              Tensor data = Tensor.of(world.rank() == 0 ? Float.POSITIVE_INFINITY : 1, 1)) {
            world.allReduce(data, INT8_SUM, residual);
            assertThat(data.toFloatArray()[0]).isNaN();
            data.copyFrom(new float[] {127, 0});
            world.allReduce(data, INT8_SUM, residual);
            assertThat(data.toFloatArray()).containsExactly(254, 0);
          }
        });
  }

  @Test
  void whatAWireCannotDoIsRefused() {
    try (Communicator alone = Communicator.fromEnvironment();
        Tensor narrow = Samples.zeros(DataType.FLOAT8_E5M2, 4);
        Tensor floats = Samples.zeros(FLOAT32, 4)) {
      IntFunction<Reduction> blocks = n -> Reduction.sum().wire(Quantization.parse("int8/" + n));
      assertThatThrownBy(() -> alone.allReduce(narrow, INT8_SUM))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContaining("float64 data, not e5m2");
      assertThatThrownBy(() -> alone.allReduce(floats, blocks.apply(1 << 20)))
          .hasMessageContaining("the limit is 131072");
      assertThatThrownBy(
              () -> alone.allReduce(floats, Reduction.sum().wire(Quantization.parse("nvfp4"))))
          .hasMessageContaining("nvfp4 cannot be a wire");
      assertThatThrownBy(
              () -> alone.allReduce(floats, Reduction.sum().wire(Quantization.parse("e2m3"))))
          .hasMessageContaining("needs scales");
      assertThatThrownBy(() -> alone.allReduce(new float[4], Reduction.sum(), floats))
          .hasMessageContaining("error feedback");
      assertThatThrownBy(() -> alone.allReduce(new float[5], INT8_SUM, floats))
          .hasMessageContaining("the residual must be 5 float32");
      assertThatThrownBy(() -> alone.allReduce(floats, INT8_SUM, floats))
          .hasMessageContaining("overlaps");
      alone.allReduce(new float[300_000], blocks.apply(131072));
    }
  }

  /**
   * Reduces the same values 50 times with one residual. Rank 0 adds their mean sum to {@code mean}.
   */
  static void addMeanSumWithFeedback(Communicator world, boolean averages, float[] mean) {
    int calls = 50;
    Reduction reduction =
        (averages ? Reduction.avg() : Reduction.sum()).wire(Quantization.parse("e4m3fn/128"));
    float[] mine = Samples.floats(world.rank(), mean.length);
    try (Tensor residual = Samples.zeros(FLOAT32, mean.length)) {
      for (int call = 0; call < calls; call++) {
        float[] values = mine.clone();
        world.allReduce(values, reduction, residual);
        for (int i = 0; i < mean.length && world.rank() == 0; i++) {
          mean[i] += values[i] * (averages ? world.size() : 1) / calls;
        }
      }
    }
  }

  private static double relativeError(int size) {
    float[] result = Samples.floats(0, 20_000);
    World.run(
        size,
        Links.SHM,
        world ->
            world.allReduce(
                world.rank() == 0 ? result : Samples.floats(world.rank(), 20_000), INT8_SUM));
    return distance(result, Samples.sum(size, 20_000));
  }

  private static float[][] gradients(int rank) throws IOException {
    Path file = Path.of("examples/gradients/rank-" + rank + ".safetensors");
    Collection<Tensor> tensors = Safetensors.read(file).values();
    float[][] values = tensors.stream().map(Tensor::toFloatArray).toArray(float[][]::new);
    tensors.forEach(Tensor::close);
    return values;
  }

  private static float[] average(Quantization wire, int size, int count) {
    float[] sum = roundTrip(wire, Samples.floats(0, count));
    for (int rank = 1; rank < size; rank++) {
      float[] term = roundTrip(wire, Samples.floats(rank, count));
      for (int i = 0; i < count; i++) {
        sum[i] += term[i];
      }
    }
    for (int i = 0; i < count; i++) {
      sum[i] /= size;
    }
    return roundTrip(wire, sum);
  }
}
