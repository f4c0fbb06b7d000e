package org.narrowcast.tensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.FLOAT8_E4M3FN;
import static org.narrowcast.DataType.INT64;
import static org.narrowcast.DataType.INT8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.List;
import java.util.Random;
import java.util.function.ToLongFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Real;

class HistogramTest {
  @OnEveryDevice
  void everyNarrowCodeLandsInItsExactBin(Device device) {
    checkEven(device, everyCode(BFLOAT16), 300, -3, 7.1);
    checkEven(device, everyCode(FLOAT16), 256, -30_000, 35_504);
    checkEven(device, everyCode(INT8), 256, -128, 128);
    checkEven(device, everyCode(FLOAT8_E4M3FN), 10, 0, 448);
  }

  @OnEveryDevice
  void equalSamplesCountPastFloat32(Device device) {
    for (DataType type : List.of(BFLOAT16, INT8, FLOAT32)) {
      try (Tensor zeros = Tensor.zeros(type, device, (1 << 24) + 1)) {
        assertThat(Tensors.histogram(zeros, 2, -1, 1)).containsExactly(0, 16_777_217);
      }
    }
  }

  @OnEveryDevice
  void evenBinsFollowExactArithmetic(Device device) {
    Random random = new Random(1);
    double[][] ranges = {
      {-Double.MAX_VALUE, Double.MAX_VALUE},
      {0, Double.MIN_VALUE},
      {-9, 0},
      {-0x1p63, 0x1p64},
      {0x1p70, 0x1p71}
    };
    for (DataType type : Drawn.TYPES) {
      for (int count : Drawn.lengths(random)) {
        Drawn drawn = Drawn.wild(type, count, random);
        double[] edges = edgesAmong(drawn, random);
        double[] range = count == 1 ? ranges[random.nextInt(ranges.length)] : edges;
        int bins = random.nextInt(8) == 0 ? 9001 : random.nextInt(1, 40);

        checkEven(device, drawn, bins, range[0], range[range.length - 1]);
        checkEven(
            device,
            drawn,
            bins,
            ranges[count % ranges.length][0],
            ranges[count % ranges.length][1]);
      }
    }
  }

  @OnEveryDevice
  void samplesBesideAnEdgeThatNoFloatHoldsAreToldApart(Device device) {
    double[] samples =
        IntStream.rangeClosed(0, 30)
            .mapToDouble(i -> i / 30.0)
            .flatMap(
                x -> DoubleStream.of(Math.nextDown(x), x, Math.nextUp(x), Math.nextDown((float) x)))
            .toArray();
    for (DataType type : List.of(FLOAT32, FLOAT64)) {
      checkEven(device, new Drawn(Drawn.nearest(type, samples), samples.length, i -> i), 30, 0, 1);
    }
    Codes longs = Codes.generate(INT64, 9, i -> BigInteger.valueOf((1L << 62) / 3 - 4 + i));
    checkEven(device, new Drawn(longs, 9, i -> i), 3, 0, 0x1p62);
  }

  @OnEveryDevice
  void givenEdgesMakeHalfOpenBins(Device device) {
    Random random = new Random(2);
    for (DataType type : Drawn.TYPES) {
      Drawn drawn = Drawn.wild(type, Drawn.lengths(random)[random.nextInt(2, 4)], random);
      double[] edges = edgesAmong(drawn, random);
      long[] expected =
          countBy(
              drawn,
              edges.length - 1,
              x ->
                  DoubleStream.of(edges)
                          .filter(edge -> new BigDecimal(edge).compareTo(x) <= 0)
                          .count()
                      - 1);
      try (Arena arena = new Arena(device)) {
        assertThat(Tensors.histogram(arena.holding(drawn.codes(), 1), edges))
            .as("%s", drawn)
            .isEqualTo(expected);
      }
    }
  }

  @OnEveryDevice
  void noSamplesGiveZeros(Device device) {
    try (Tensor nothing = Tensor.zeros(BFLOAT16, device, 0)) {
      assertThat(Tensors.histogram(nothing, 2, 0, 1)).containsExactly(0, 0);
    }
  }

  private static Drawn everyCode(DataType type) {
    int count = 1 << type.bits();
    return new Drawn(Codes.generate(type, count, BigInteger::valueOf), count, i -> i);
  }

  /** Returns two or more edges, most of which are samples. */
  private static double[] edgesAmong(Drawn drawn, Random random) {
    DoubleStream samples =
        random
            .ints(6, 0, drawn.values.size())
            .mapToDouble(k -> Drawn.doubleOf(drawn.values.get(k)));
    return DoubleStream.concat(samples, DoubleStream.of(0, 0.1))
        .filter(Double::isFinite)
        .map(edge -> edge + 0.0)
        .sorted()
        .distinct()
        .toArray();
  }

  private static void checkEven(Device device, Drawn drawn, int bins, double lower, double upper) {
    BigDecimal from = new BigDecimal(lower);
    BigDecimal to = new BigDecimal(upper);
    long[] expected =
        countBy(
            drawn,
            bins,
            x ->
                x.compareTo(from) < 0 || x.compareTo(to) >= 0
                    ? -1
                    : x.subtract(from)
                        .multiply(BigDecimal.valueOf(bins))
                        .divide(to.subtract(from), 0, RoundingMode.FLOOR)
                        .longValueExact());
    try (Arena arena = new Arena(device)) {
      Tensor counts = arena.junk(INT64, bins, 1);

      Tensors.histogram(arena.holding(drawn.codes(), bins % 5), counts, lower, upper);

      assertThat(counts.toLongArray())
          .as("%s in [%s, %s)", drawn, lower, upper)
          .isEqualTo(expected);
    }
  }

  private static long[] countBy(Drawn drawn, int bins, ToLongFunction<BigDecimal> binOf) {
    long[] counts = new long[bins];
    int[] times = drawn.tally(0, drawn.count());
    for (int k = 0; k < times.length; k++) {
      Real sample = drawn.values.get(k);
      long bin = times[k] != 0 && sample.isFinite() ? binOf.applyAsLong(sample.value()) : -1;
      if (bin >= 0 && bin < bins) {
        counts[(int) bin] += times[k];
      }
    }
    return counts;
  }
}
