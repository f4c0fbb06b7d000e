package org.narrowcast.tensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.COMPLEX128;
import static org.narrowcast.DataType.COMPLEX64;
import static org.narrowcast.DataType.FLOAT128;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.FLOAT8_E4M3FN;
import static org.narrowcast.DataType.INT64;
import static org.narrowcast.DataType.INT8;

import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Real;
import org.narrowcast.testing.Types;

class FoldTest {
  private static final int SEVERAL_CHUNKS = 600_011;

  @OnEveryDevice
  void onesKeepCountingPastTheirOwnTypeAndPastFloat32(Device device) {
    try (Tensor ones = Codes.of(BFLOAT16, 1).repeatedTo((1 << 24) + 1).on(device);
        Tensor total = Tensor.zeros(BFLOAT16, device)) {
      Tensors.sum(ones.slice(0, 4096), total);

      assertThat(total.toFloatArray()).containsExactly(4096);
      assertThat(Tensors.sum(ones)).isEqualTo(16_777_217);
      assertThat(Tensors.mean(ones)).isEqualTo(1);
    }
  }

  @OnEveryDevice
  void everyElementIsAddedOnce(Device device) {
    Random random = new Random(1);
    for (DataType type : Drawn.TYPES) {
      for (int count : withALongOne(type, random)) {
        Drawn drawn = Drawn.small(type, count, random);
        double sum = DoubleStream.of(drawn.doubles()).reduce(Double::sum).orElseThrow();
        try (Arena arena = new Arena(device)) {
          Tensor input = arena.holding(drawn.codes(), random.nextInt(3) * 8 / 3);

          assertThat(Tensors.sum(input)).as("%s", drawn).isEqualTo(sum);
          assertThat(Tensors.mean(input)).as("%s", drawn).isEqualTo(sum / count);
        }
      }
    }
  }

  @OnEveryDevice
  void sumsDotsAndNormsAreAsCloseAsTheirAccumulatorsAllow(Device device) {
    Random random = new Random(2);
    for (DataType type : Drawn.TYPES) {
      for (int count : Drawn.lengths(random)) {
        Drawn left = Drawn.ordinary(type, count, random);
        Drawn right = Drawn.ordinary(Types.pick(Drawn.TYPES, random), count, random);
        double[] x = left.doubles();
        double[] y = right.doubles();
        double[] products = IntStream.range(0, count).mapToDouble(i -> x[i] * y[i]).toArray();
        double norm = Math.sqrt(DoubleStream.of(x).map(value -> value * value).sum());
        try (Arena arena = new Arena(device)) {
          Tensor a = arena.holding(left.codes(), random.nextInt(2));
          Tensor b = arena.holding(right.codes(), random.nextInt(2));

          assertSumOf(x, Tensors.sum(a), type == FLOAT64 ? 0x1p-44 : 0x1p-18, left);
          assertSumOf(products, Tensors.dot(a, b), 0x1p-44, left);
          assertThat(Tensors.norm(a)).as("%s", left).isCloseTo(norm, within(norm * 0x1p-44));
          if (Oracle.isFloat(type)) {
            assertSumOf(x, Tensors.reduce(a, Reduction.sum().accumulateIn(FLOAT64)), 0x1p-44, left);
          }
        }
      }
    }
  }

  @OnEveryDevice
  void anExactSumOrAverageIsTheTrueOneCastOnce(Device device) {
    Random random = new Random(3);
    for (DataType type : Drawn.TYPES) {
      for (int count : new int[] {2, 77, 70_000, type.bits() == 16 ? 300_001 : 3}) {
        Drawn wild = Drawn.wild(type, count, random);
        int[] finite =
            IntStream.of(wild.picks).filter(k -> wild.values.get(k).isFinite()).toArray();
        Drawn drawn =
            finite.length < 3 ? wild : new Drawn(wild.pool, count, i -> finite[i % finite.length]);
        DataType target = random.nextBoolean() ? FLOAT64 : Types.pick(Drawn.TYPES, random);
        Cast cast = Types.randomCast(target, random);
        Real sum = drawn.sum(0, count);
        try (Arena arena = new Arena(device)) {
          Tensor input = arena.holding(drawn.codes(), random.nextInt(4));
          Tensor output = arena.junk(target, 1, 1);

          Tensors.reduce(input, output, Reduction.sum().exact().cast(cast));
          assertHolds(output, sum, cast, drawn);
          Tensors.reduce(input, output, Reduction.avg().exact().cast(cast));
          assertHolds(output, sum.over(count), cast, drawn);
        }
      }
    }
  }

  @OnEveryDevice
  void extremesAreFoundWhereTheyFirstOccur(Device device) {
    Random random = new Random(4);
    for (DataType type : Drawn.TYPES) {
      for (int count : withALongOne(type, random)) {
        Codes pool = Drawn.wild(type, 0, random).pool;
        int usual = random.nextInt(160);
        int rarity = 1 + count / 8;
        Drawn drawn =
            new Drawn(pool, count, i -> random.nextInt(rarity) == 0 ? random.nextInt(240) : usual);
        int[] ranks = drawn.ranks(Drawn.ORDER);
        int least = 0;
        int most = 0;
        for (int i = 1; i < count; i++) {
          least = ranks[drawn.picks[i]] < ranks[drawn.picks[least]] ? i : least;
          most = ranks[drawn.picks[i]] > ranks[drawn.picks[most]] ? i : most;
        }
        least = drawn.valueAt(most).isNan() ? most : least;
        try (Arena arena = new Arena(device)) {
          Tensor input = arena.holding(drawn.codes(), random.nextInt(2));
          Tensor output = arena.junk(type, 1, 1);

          assertThat(Tensors.argmin(input)).as("%s", drawn).isEqualTo(least);
          assertThat(Tensors.argmax(input)).as("%s", drawn).isEqualTo(most);
          assertThat(new double[] {Tensors.min(input), Tensors.max(input)})
              .containsExactly(
                  Drawn.doubleOf(drawn.valueAt(least)), Drawn.doubleOf(drawn.valueAt(most)));
          Tensors.reduce(input, output, Reduction.max());
          assertHolds(output, drawn.valueAt(most), Cast.DEFAULT, drawn);
        }
      }
    }
  }

  @OnEveryDevice
  void eachSegmentIsReducedOnItsOwn(Device device) {
    Random random = new Random(5);
    for (DataType type : List.of(BFLOAT16, FLOAT8_E4M3FN, FLOAT64, INT8)) {
      for (int longest : new int[] {4, 300, type == BFLOAT16 ? 300_000 : 140_000}) {
        long[] offsets = new long[longest > 300 ? 12 : 200];
        offsets[0] = 3;
        for (int i = 1; i < offsets.length; i++) {
          offsets[i] =
              offsets[i - 1]
                  + (i % 3 == 0 ? longest - i % 2 : random.nextInt(Math.min(longest, 9)));
        }
        Drawn drawn = Drawn.small(type, (int) offsets[offsets.length - 1] + 5, random);
        double[] sums =
            IntStream.range(1, offsets.length)
                .mapToDouble(i -> Drawn.doubleOf(drawn.sum((int) offsets[i - 1], (int) offsets[i])))
                .toArray();
        try (Arena arena = new Arena(device)) {
          Tensor input = arena.holding(drawn.codes(), 0);
          Tensor bounds = arena.junk(INT64, offsets.length, 1);
          bounds.copyFrom(offsets);
          for (Reduction reduction : List.of(Reduction.sum(), Reduction.sum().exact())) {
            Tensor output = arena.junk(FLOAT64, sums.length, 1);

            Tensors.reduceSegments(input, bounds, output, reduction);

            assertThat(output.toDoubleArray()).as("%s, %s", drawn, reduction).isEqualTo(sums);
          }
        }
      }
    }
  }

  @OnEveryDevice
  void eachRowIsReducedOnItsOwn(Device device) {
    Random random = new Random(6);
    for (int columns : new int[] {1, 3, 33, 100, 256, 1000, 4099, 65_536, 140_001}) {
      int rows = 3 + 5000 / columns;
      Drawn drawn = Drawn.small(Types.pick(Drawn.TYPES, random), rows * columns, random);
      double[] values = drawn.doubles();
      try (Arena arena = new Arena(device)) {
        Tensor input = arena.holding(drawn.codes(), 0).reshape(rows, columns);
        Tensor means = arena.junk(FLOAT64, rows, 1);
        Tensor least = arena.junk(FLOAT32, rows, 1);

        Tensors.reduceRows(input, means, Reduction.avg());
        Tensors.reduceRows(input, least, Reduction.min());

        var statistics =
            IntStream.range(0, rows)
                .mapToObj(
                    r -> Arrays.stream(values, r * columns, (r + 1) * columns).summaryStatistics())
                .toList();
        assertThat(means.toDoubleArray())
            .as("%s", drawn)
            .isEqualTo(statistics.stream().mapToDouble(s -> s.getAverage()).toArray());
        assertThat(least.toDoubleArray())
            .as("%s", drawn)
            .isEqualTo(statistics.stream().mapToDouble(s -> s.getMin()).toArray());
      }
    }
  }

  @OnEveryDevice
  void rowsCountTheirIndicesFromTheirOwnStart(Device device) {
    try (Arena arena = new Arena(device)) {
      Codes codes = Codes.of(FLOAT8_E4M3FN, 1, 7, 7, 0.0, -0.0, -0.0, 5, 9, Double.NaN);
      Tensor input = arena.holding(codes, 0).reshape(3, 3);
      Tensor indices = arena.junk(INT64, 3, 1);

      Tensors.argminRows(input, indices);
      assertThat(indices.toLongArray()).containsExactly(0, 1, 2);
      Tensors.argmaxRows(input, indices);
      assertThat(indices.toLongArray()).containsExactly(1, 0, 2);
    }
  }

  @OnEveryDevice
  void complexAndWideTypesSumAndAverage(Device device) {
    for (DataType type : Types.on(device)) {
      if (type.kind() != DataType.Kind.COMPLEX && type.bits() <= 64) {
        continue;
      }
      int parts = type.bits() / type.part().bits();
      try (Tensor input = Codes.of(type, 1, -2, 3, 0.5).repeatedTo(80_000).on(device);
          Tensor output = Tensor.zeros(parts == 2 ? COMPLEX128 : FLOAT64, device)) {
        Tensors.sum(input, output);
        assertThat(output.toDoubleArray())
            .as("%s", type)
            .isEqualTo(parts == 2 ? new double[] {160_000, -60_000} : new double[] {50_000});
        Tensors.reduce(
            input, output, type == COMPLEX64 ? Reduction.avg().exact() : Reduction.avg());
        assertThat(output.toDoubleArray())
            .as("%s", type)
            .isEqualTo(parts == 2 ? new double[] {2, -0.75} : new double[] {0.625});
      }
    }
  }

  @Test
  void float128KeepsWhatFloat64Loses() {
    try (Tensor input = Codes.of(FLOAT128, 1, 0x1p-100, -1).on(Device.CPU)) {
      assertThat(Tensors.sum(input)).isEqualTo(0x1p-100);
    }
  }

  @OnEveryDevice
  void integersWrapOnlyPast64Bits(Device device) {
    try (Arena arena = new Arena(device)) {
      Tensor longs = arena.holding(Codes.of(INT64, 0x1p62, 0x1p62, 0x1p62), 0);
      Tensor bytes = arena.holding(Codes.of(INT8, -100, 3, 7).repeatedTo(300), 0);
      Tensor output = arena.junk(INT64, 1, 0);
      Tensor words = arena.holding(Codes.of(DataType.UINT32, 0x3p30, 0x3p30), 0);

      assertThat(Tensors.reduce(words, Reduction.prod())).isEqualTo(0x9p60);
      assertThat(Tensors.sum(longs)).isEqualTo(0x3p62);
      assertThat(Tensors.mean(longs)).isEqualTo(0x1p62);
      Tensors.sum(longs, output);
      assertThat(output.toLongArray()).containsExactly(3L << 62);
      assertThat(Tensors.reduce(bytes.slice(0, 3), Reduction.prod())).isEqualTo(-2100);
      Tensors.reduce(bytes.slice(0, 63), output, Reduction.prod());
      assertThat(output.toLongArray())
          .containsExactly(BigInteger.valueOf(-2100).pow(21).longValue());
    }
  }

  @OnEveryDevice
  void zerosInfinitiesAndHugeValuesComeOutRight(Device device) {
    double infinity = Double.POSITIVE_INFINITY;
    try (Arena arena = new Arena(device)) {
      Tensor nothing = arena.junk(BFLOAT16, 0, 0);
      Tensor minusZeros = arena.holding(Codes.of(FLOAT16, -0.0).repeatedTo(77), 0);
      double[] results = {
        Tensors.sum(nothing),
        Tensors.reduce(nothing, Reduction.sum().exact()),
        Tensors.reduce(nothing, Reduction.prod()),
        Tensors.norm(nothing),
        Tensors.sum(minusZeros),
        Tensors.reduce(minusZeros, Reduction.sum().exact()),
        Tensors.sum(arena.holding(Codes.of(BFLOAT16, 1, infinity), 0)),
        Tensors.sum(arena.holding(Codes.of(BFLOAT16, -infinity, infinity), 0)),
        Tensors.mean(arena.holding(Codes.of(BFLOAT16, 0x1p127).repeatedTo(1000), 0)),
        Tensors.reduce(
            arena.holding(Codes.of(BFLOAT16, 0x1p100, -0x1p100, 0x1p-90), 0), Reduction.prod()),
        Tensors.norm(arena.holding(Codes.of(FLOAT64, 0x3p1000, -0x4p1000), 0)),
        Tensors.norm(arena.holding(Codes.of(FLOAT64, 0x3p-1070, 0x4p-1070), 0)),
        Tensors.norm(arena.holding(Codes.of(FLOAT64, 1e300, Double.NaN), 0))
      };

      assertThat(results)
          .isEqualTo(
              new double[] {
                0,
                0,
                1,
                0,
                -0.0,
                -0.0,
                infinity,
                Double.NaN,
                0x1p127,
                -0x1p110,
                0x5p1000,
                0x5p-1070,
                Double.NaN
              });
    }
  }

  private static int[] withALongOne(DataType type, Random random) {
    int[] lengths = Drawn.lengths(random);
    if (List.of(BFLOAT16, INT8, FLOAT64).contains(type)) {
      lengths[lengths.length - 1] = SEVERAL_CHUNKS;
    }
    return lengths;
  }

  private static void assertSumOf(double[] terms, double actual, double tolerance, Drawn input) {
    double bound = tolerance * DoubleStream.of(terms).map(Math::abs).sum();
    assertThat(actual).as("%s", input).isCloseTo(DoubleStream.of(terms).sum(), within(bound));
  }

  private static void assertHolds(Tensor output, Real value, Cast cast, Drawn input) {
    Codes.generate(output.type(), 1, i -> Oracle.encode(output.type(), value, cast, 0))
        .assertHeldBy(output, i -> value + " from " + input + ", " + cast);
  }
}
