package org.narrowcast.collective;

import static java.lang.Float.MAX_VALUE;
import static java.lang.Float.NEGATIVE_INFINITY;
import static java.lang.Float.NaN;
import static java.lang.Float.POSITIVE_INFINITY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT8_E4M3B15FN;
import static org.narrowcast.DataType.FLOAT8_E4M3FN;
import static org.narrowcast.testing.QuantizationOracle.floatOf;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Overflow;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Rounding;
import org.narrowcast.Tensor;
import org.narrowcast.collective.World.Links;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Real;
import org.narrowcast.testing.Types;

/** What a wire does at the ends of its range, and beyond. */
class WireRangeTest {
  private static final Reduction FP8_AVERAGE = Reduction.avg().wire(FLOAT8_E4M3FN);

  /** One rank's values, most of them near or beyond {@code largest}. */
  static float[] extremes(float largest, int rank, int count) {
    float[] choices = {
      largest, Math.nextUp(largest), largest * 0.99f, largest * 0.6f, largest / 3, 0.3f, 0, 1e6f
    };
    Random random = new Random(1000L * rank + count);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      float diverged = random.nextBoolean() ? NaN : POSITIVE_INFINITY;
      float magnitude = choices[random.nextInt(choices.length)];
      values[i] = (random.nextInt(40) == 0 ? diverged : magnitude) * (2 * random.nextInt(2) - 1);
    }
    return values;
  }

  @ParameterizedTest
  @CsvSource({"1, auto", "2, allpairs", "3, rsag"})
  void whatIsBeyondAnUnscaledWireIsNotFiniteOnAnyRank(int size, String algorithm) {
    int count = 40 * size;
    List<Reduction> reductions = new ArrayList<>();
    for (DataType type : Types.where(t -> Oracle.isFloat(t) && t.bits() >= 8 && t.bits() <= 16)) {
      if (type != FLOAT8_E4M3B15FN && type != DataType.FLOAT8_E8M0FNU) {
        for (Reduction plain :
            List.of(
                Reduction.sum(),
                Reduction.avg(),
                Reduction.prod(),
                Reduction.min(),
                Reduction.max(),
                Reduction.sum().cast(Cast.of(Rounding.TOWARD_ZERO)),
                Reduction.avg().cast(Cast.of(Rounding.NEAREST_AWAY)))) {
          reductions.add(plain.wire(type));
        }
      }
    }
    assertThat(reductions).hasSize(70);
    List<float[]> results = reductions.stream().map(how -> expected(how, size, count)).toList();
    World.run(
        size,
        Links.MIXED,
        builder -> builder.algorithm(algorithm),
        world -> {
          for (int i = 0; i < reductions.size(); i++) {
            Reduction reduction = reductions.get(i);
            float[] values = extremes(largestOf(reduction), world.rank(), count);
            try (Tensor whole = Tensor.of(values);
                Tensor share = Samples.zeros(FLOAT32, 40)) {
              world.allReduce(values, reduction);
              assertArrayEquals(results.get(i), values, reduction.toString());
              world.reduceScatter(whole, share, reduction);
              assertArrayEquals(
                  Arrays.copyOfRange(results.get(i), 40 * world.rank(), 40 * world.rank() + 40),
                  share.toFloatArray(),
                  reduction.toString());
            }
          }
        });
  }

  @Test
  void stochasticRoundingNeverBringsAnOverflowBack() {
    float[] values = new float[1000];
    Arrays.fill(values, 449);
    try (Communicator alone = Communicator.fromEnvironment()) {
      alone.allReduce(values, FP8_AVERAGE.cast(Cast.of(Rounding.STOCHASTIC)));
    }
    assertThat(values).containsOnly(NaN);
  }

  @ParameterizedTest
  @CsvSource({
    "e4m3fn, allpairs, 1e6, 0.3",
    "e4m3fn, rsag, 1e6, 0.3",
    "e4m3fn, rsag, 449, 0.3",
    "e4m3fn, rsag, 300, 300",
    "e4m3b15, rsag, -Infinity, 0.3",
    "fp16, allpairs, 1e6, 0.3",
    "bf16, rsag, NaN, 0.3",
    "int8/2, rsag, Infinity, 0.3",
    "mxfp4, allpairs, NaN, 0.3"
  })
  void aDivergedElementLeavesNoResidualOnAnyRank(
      String wire, String algorithm, float first, float others) {
    Reduction sum = Reduction.sum().wire(Quantization.parse(wire));
    int count = 70_001;
    World.run(
        3,
        Links.SHM,
        builder -> builder.algorithm(algorithm),
        world -> {
          float[] values = new float[count];
          for (int i = 0; i < count; i++) {
            values[i] = world.rank() == 0 ? first : others / (1 + i % 2 * 0.1f);
          }
          try (Tensor residual = Samples.zeros(FLOAT32, count)) {
            world.allReduce(values, sum, residual);
            for (int i = 0; i < count; i++) {
              assertThat(Float.isFinite(values[i])).as("element %d is finite", i).isFalse();
            }
            assertArrayEquals(new float[count], residual.toFloatArray());
          }
        });
  }

  /** With 8 ranks, the owner's residual takes 8 times the result's error, up to 128. */
  @ParameterizedTest
  @ValueSource(ints = {1, 8})
  void aResidualDoesNotPushAnInputOutOfRange(int size) {
    World.run(
        size,
        Links.SHM,
        world -> {
          float[] total = new float[2];
          try (Tensor residual = Samples.zeros(FLOAT32, 2)) {
            for (int call = 0; call < 100; call++) {
              float[] values = {445, -405};
              world.allReduce(values, FP8_AVERAGE, residual);
              total[0] += values[0];
              total[1] += values[1];
            }
          }
          assertThat(total[0] / 100).isCloseTo(445, withinPercentage(1));
          assertThat(total[1] / 100).isCloseTo(-405, withinPercentage(0.2));
        });
  }

  @Test
  void aResidualThatIsNotFiniteShowsOnce() {
    float[] values = {1, 1, 1};
    try (Communicator alone = Communicator.fromEnvironment();
        Tensor residual = Tensor.of(NaN, NEGATIVE_INFINITY, 0.5f)) {
      alone.allReduce(values, FP8_AVERAGE, residual);
      assertThat(values).containsExactly(NaN, NaN, 1.5f);
      assertThat(residual.toFloatArray()).containsExactly(0, 0, 0);
    }
  }

  @Test
  void aWireThatIsToldToSaturateClipsAndForgetsTheExcess() {
    Reduction sum = Reduction.sum().wire(FLOAT8_E4M3FN).cast(Cast.of(Overflow.SATURATE));
    World.run(
        2,
        Links.SHM,
        world -> {
          float[] values = {world.rank() == 0 ? 1e6f : 0, -320, NaN};
          try (Tensor residual = Samples.zeros(FLOAT32, 3)) {
            world.allReduce(values, sum, residual);
            assertThat(values).containsExactly(448, -448, NaN);
            assertThat(residual.toFloatArray()).containsExactly(0, 0, 0);
          }
        });
  }

  @Test
  void aWireWithNoCodeForNanIsRefused() {
    float[] values = {1e6f};
    try (Communicator alone = Communicator.fromEnvironment()) {
      assertThatThrownBy(() -> alone.allReduce(values, Reduction.sum().wire(FLOAT8_E4M3B15FN)))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContainingAll("no code for infinity or NaN", "e4m3b15fn/128");
      alone.allReduce(values, Reduction.sum().wire(Quantization.parse("e4m3b15fn/128")));
      assertThat(values[0]).isCloseTo(1e6f, withinPercentage(0.001));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"mxfp8", "int8/128", "e4m3fn/128", "e5m2/3"})
  void aScaledWireCarriesTheLargestFloats(String wire) {
    Reduction sum = Reduction.sum().wire(Quantization.parse(wire));
    float[] largest = {MAX_VALUE, -3.3e38f, 3.2e38f};
    World.run(
        2,
        Links.SHM,
        world -> {
          try (Tensor residual = Samples.zeros(FLOAT32, largest.length)) {
            for (int call = 0; call < 5; call++) {
              float[] values = world.rank() == 0 ? largest.clone() : new float[largest.length];
              world.allReduce(values, sum, residual);
              for (int i = 0; i < values.length; i++) {
                assertThat(values[i]).isCloseTo(largest[i], withinPercentage(15));
              }
            }
          }
        });
  }

  private static float[] expected(Reduction reduction, int size, int count) {
    float[] result = new float[count];
    for (int rank = 0; rank < size; rank++) {
      float[] values = extremes(largestOf(reduction), rank, count);
      for (int i = 0; i < count; i++) {
        float term = overTheWire(reduction, values[i]);
        result[i] = rank == 0 ? term : combine(reduction.operator(), result[i], term);
      }
    }
    int divisor = reduction.operator() == Reduction.Operator.AVG ? size : 1;
    for (int i = 0; i < count; i++) {
      result[i] = overTheWire(reduction, result[i] / divisor);
    }
    return result;
  }

  private static float combine(Reduction.Operator operator, float a, float b) {
    return switch (operator) {
      case PROD -> a * b;
      case MIN -> Math.min(a, b);
      case MAX -> Math.max(a, b);
      default -> a + b;
    };
  }

  private static float overTheWire(Reduction reduction, float value) {
    float sent = Math.abs(value) > largestOf(reduction) ? value * POSITIVE_INFINITY : value;
    Cast cast = reduction.cast().overflow(Overflow.NON_FINITE);
    return floatOf(Oracle.round(reduction.wire().codeType(), Real.of(sent), cast, 0));
  }

  private static float largestOf(Reduction reduction) {
    DataType type = reduction.wire().codeType();
    return floatOf(Oracle.decode(type, Oracle.largestCode(type)));
  }
}
