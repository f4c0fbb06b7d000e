package org.narrowcast.tensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.INT16;
import static org.narrowcast.DataType.INT32;
import static org.narrowcast.DataType.INT64;
import static org.narrowcast.DataType.UINT64;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleBinaryOperator;
import java.util.function.LongBinaryOperator;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Rounding;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Real;
import org.narrowcast.testing.Types;

class ScanTest {
  @OnEveryDevice
  void bfloat16OnesScanTo4096(Device device) {
    try (Tensor ones = Codes.of(BFLOAT16, 1).repeatedTo(4096).on(device)) {
      Tensors.inclusiveScan(ones, ones, Reduction.sum());

      assertThat(ones.toFloatArray()).startsWith(1, 2, 3).endsWith(4096).isSorted();
    }
  }

  @OnEveryDevice
  void eachRunningSumIsCastOnce(Device device) {
    Random random = new Random(1);
    for (DataType type : Drawn.TYPES) {
      for (int count : Drawn.lengths(random)) {
        check(device, Drawn.small(type, count, random), Reduction.sum(), 0, Double::sum, random);
      }
    }
    for (DataType type : List.of(BFLOAT16, INT16)) {
      check(device, Drawn.small(type, 600_011, random), Reduction.sum(), 0, Double::sum, random);
    }
  }

  @OnEveryDevice
  void runningExtremesAndProductsOfFloats(Device device) {
    Random random = new Random(2);
    double infinity = Double.POSITIVE_INFINITY;
    for (DataType type : Types.where(t -> Drawn.TYPES.contains(t) && Oracle.isFloat(t))) {
      int count = Drawn.lengths(random)[random.nextInt(2, 4)];
      Codes pool = Drawn.wild(type, 0, random).pool;
      Drawn wilder = new Drawn(pool, count, i -> random.nextInt(1 + 239 * i / count));
      Drawn signs =
          new Drawn(Codes.of(type, 1, -1, 0.5), count, i -> i % 999 == 7 ? 2 : random.nextInt(2));

      check(device, wilder, Reduction.min(), infinity, Math::min, random);
      check(device, wilder, Reduction.max(), -infinity, Math::max, random);
      if (type.largest() >= 1) {
        check(device, signs, Reduction.prod(), 1, (a, b) -> a * b, random);
      }
    }
  }

  @OnEveryDevice
  void integersKeepAll64Bits(Device device) {
    long[] values = new Random(3).longs(150_001).map(value -> value | 1).toArray();
    checkLongs(device, INT64, values, Reduction.sum(), 0, Long::sum);
    checkLongs(device, INT64, values, Reduction.prod(), 1, (a, b) -> a * b);
    checkLongs(device, INT64, values, Reduction.min(), Long.MAX_VALUE, Math::min);
    checkLongs(device, INT64, values, Reduction.max(), Long.MIN_VALUE, Math::max);
    checkLongs(
        device,
        UINT64,
        values,
        Reduction.min(),
        -1,
        (a, b) -> Long.compareUnsigned(a, b) < 0 ? a : b);
    checkLongs(
        device,
        UINT64,
        values,
        Reduction.max(),
        0,
        (a, b) -> Long.compareUnsigned(a, b) > 0 ? a : b);
  }

  @OnEveryDevice
  void theMaximumOfNoBoolsIsFalse(Device device) {
    try (Tensor flags = Codes.of(DataType.BOOL, 0, 1, 0).on(device)) {
      Tensors.exclusiveScan(flags, flags, Reduction.max());

      assertThat(flags.toLongArray()).containsExactly(0, 0, 1);
    }
  }

  @OnEveryDevice
  void aSumOfMinusZerosStaysNegative(Device device) {
    try (Tensor zeros = Codes.of(FLOAT32, -0.0).repeatedTo(20_000).on(device)) {
      Tensors.inclusiveScan(zeros, zeros, Reduction.sum());

      assertThat(zeros.view(INT32).toLongArray()).containsOnly(Integer.MIN_VALUE);
    }
  }

  @OnEveryDevice
  void theCastsRulesApplyToEachOutput(Device device) {
    Random random = new Random(4);
    Cast cast = Cast.of(Rounding.STOCHASTIC).seed(5).firstIndex(11);
    Drawn drawn = Drawn.small(FLOAT16, 9000, random);
    double[] sums = drawn.doubles();
    Arrays.parallelPrefix(sums, Double::sum);
    try (Arena arena = new Arena(device)) {
      Tensor output = arena.junk(BFLOAT16, sums.length, 0);

      Tensors.inclusiveScan(arena.holding(drawn.codes(), 0), output, Reduction.sum().cast(cast));

      Codes.generate(BFLOAT16, sums.length, i -> Oracle.encode(BFLOAT16, Real.of(sums[i]), cast, i))
          .assertHeldBy(output, i -> "the sum " + sums[i]);
    }
  }

  /** Scans in both ways into a random type, and in place. No step of {@code fold} may round. */
  private static void check(
      Device device,
      Drawn drawn,
      Reduction reduction,
      double identity,
      DoubleBinaryOperator fold,
      Random random) {
    int count = drawn.count();
    double[] values = drawn.doubles();
    double[] running = new double[count + 1];
    running[0] = identity;
    for (int i = 0; i < count; i++) {
      running[i + 1] = fold.applyAsDouble(running[i], values[i]);
    }
    try (Arena arena = new Arena(device)) {
      Tensor input = arena.holding(drawn.codes(), random.nextInt(2));
      DataType target = random.nextBoolean() ? FLOAT32 : Types.pick(Drawn.TYPES, random);
      Tensor output = arena.junk(target, count, random.nextInt(2));

      Tensors.exclusiveScan(input, output, reduction);
      Drawn.nearest(target, Arrays.copyOf(running, count))
          .assertHeldBy(output, i -> "the exclusive " + reduction + " of " + drawn);
      Tensors.inclusiveScan(input, input, reduction);
      Drawn.nearest(input.type(), Arrays.copyOfRange(running, 1, count + 1))
          .assertHeldBy(input, i -> "the inclusive " + reduction + " of " + drawn);
    }
  }

  private static void checkLongs(
      Device device,
      DataType type,
      long[] values,
      Reduction reduction,
      long identity,
      LongBinaryOperator fold) {
    long[] expected = new long[values.length];
    expected[0] = identity;
    for (int i = 1; i < values.length; i++) {
      expected[i] = fold.applyAsLong(expected[i - 1], values[i - 1]);
    }
    try (Tensor longs = Tensor.zeros(INT64, device, values.length)) {
      longs.copyFrom(values);

      Tensors.exclusiveScan(longs.view(type), longs.view(type), reduction);

      assertThat(Arrays.mismatch(longs.toLongArray(), expected))
          .as("%s of %s", reduction, type)
          .isEqualTo(-1);
    }
  }
}
