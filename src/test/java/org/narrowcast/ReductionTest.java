package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.FLOAT8_E4M3B15;
import static org.narrowcast.DataType.FLOAT8_E4M3FN;
import static org.narrowcast.testing.ReductionChecks.assertReduces;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.narrowcast.Reduction.Operator;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.ReductionOracle;
import org.narrowcast.testing.Types;

class ReductionTest {
  @OnEveryDevice
  void everyTypeOperatorAndAccumulatorMatchesTheOracle(Device device) {
    Random random = new Random(1);
    int tried = 0;
    for (DataType type : Types.on(device)) {
      List<Codes> pool = Stream.generate(() -> Codes.random(type, 100, random)).limit(5).toList();
      List<DataType> outputs = new ArrayList<>(Types.on(device));
      outputs.removeIf(
          it ->
              (it == it.part()) != (type == type.part())
                  || it.bits() < 8
                  || it == DataType.FLOAT8_E8M0FNU);
      for (Reduction reduction : everyReductionOf(type, device)) {
        List<Codes> inputs = pool.subList(0, random.nextInt(1, 6));
        assertReduces(device, reduction, pool.subList(0, 3), type, random);
        DataType output = random.nextBoolean() ? type : Types.pick(outputs, random);
        assertReduces(
            device, reduction.cast(Types.randomCast(output, random)), inputs, output, random);
        tried++;
      }
    }
    assertThat(tried).isGreaterThan(600);
  }

  @OnEveryDevice
  void everyEightBitCodeAddsAndMultipliesAsTheOracleSays(Device device) {
    // Every first code, against a second that steps through all signs and exponents.
    int count = 256 * 37;
    for (DataType type : Types.FLOAT8) {
      Codes a = Codes.generate(type, count, i -> BigInteger.valueOf(i % 256));
      Codes b = Codes.generate(type, count, i -> BigInteger.valueOf(i / 256 * 7L));
      assertReduces(device, Reduction.sum().auto(), List.of(a, b), type, new Random(2));
      assertReduces(device, Reduction.avg(), List.of(a, b), type, new Random(2));
      assertReduces(device, Reduction.prod().auto(), List.of(a, b, a), type, new Random(2));
    }
  }

  @OnEveryDevice
  void anyCountAtAnOddOffsetLeavesItsNeighboursAlone(Device device) {
    Random random = new Random(3);
    for (DataType type :
        List.of(
            FLOAT8_E4M3B15,
            FLOAT8_E4M3FN,
            DataType.FLOAT8_E5M2,
            BFLOAT16,
            FLOAT32,
            DataType.INT16)) {
      List<Codes> tiles = Stream.generate(() -> Codes.random(type, 1009, random)).limit(3).toList();
      for (Reduction reduction :
          List.of(Reduction.sum(), Reduction.sum().auto(), Reduction.sum().wide())) {
        Codes expected = ReductionOracle.reduce(reduction, tiles, type);
        for (int count :
            new int[] {0, 1, 127, 129, type == FLOAT8_E4M3B15 ? 9_000_001 : 1_000_003}) {
          try (Arena arena = new Arena(device)) {
            Tensor output = arena.junk(type, count, 5);
            reduction.apply(
                tiles.stream().map(it -> arena.holding(it.repeatedTo(count), 5)).toList(), output);
            expected.repeatedTo(count).assertHeldBy(output, i -> reduction.toString());
          }
        }
      }
    }
  }

  @OnEveryDevice
  void manyInputsAreFoldedInOrder(Device device) {
    Random random = new Random(4);
    for (int n : new int[] {8, 64, 65, 130}) {
      List<Codes> inputs =
          Stream.generate(() -> Codes.random(FLOAT8_E4M3FN, 100, random)).limit(n).toList();
      for (Reduction reduction :
          List.of(Reduction.sum().auto(), Reduction.sum().wide(), Reduction.avg())) {
        assertReduces(device, reduction, inputs, FLOAT8_E4M3FN, random);
      }
    }
  }

  @OnEveryDevice
  void wideSumsOfFiniteCodesAreRightUpToTheLargest(Device device) {
    Random random = new Random(7);
    for (DataType type : Types.FLOAT8) {
      int largest = Oracle.largestCode(type);
      int minusZero = Oracle.decode(type, 0x80).isNan() ? 0 : 0x80;
      for (int n : new int[] {2, 16, 17, 64}) {
        // Each element has a kind of its own: all largest, all -0, or any up to some size.
        IntUnaryOperator code =
            i ->
                switch (i % 64) {
                  case 0 -> largest;
                  case 1 -> largest | 0x80;
                  case 2 -> minusZero;
                  default ->
                      random.nextInt(1, Math.min(i + 2, largest + 1)) | random.nextInt(2) << 7;
                };
        List<Codes> inputs =
            Stream.generate(
                    () -> Codes.generate(type, 128, i -> BigInteger.valueOf(code.applyAsInt(i))))
                .limit(n)
                .toList();
        assertReduces(device, Reduction.sum().wide(), inputs, type, random);
        assertReduces(
            device, Reduction.avg().wide(), inputs, Types.pick(Types.FLOAT8, random), random);
      }
    }
  }

  @OnEveryDevice
  void widerAccumulatorsLoseLessOverEightInputs(Device device) {
    Random random = new Random(5);
    for (DataType type : List.of(FLOAT8_E4M3FN, FLOAT8_E4M3B15)) {
      double spread = type == FLOAT8_E4M3FN ? 1 : 0.02;
      List<Codes> inputs =
          Stream.generate(() -> Codes.of(type, random.doubles(2000, -spread, spread).toArray()))
              .limit(8)
              .toList();
      double own = meanError(device, Reduction.sum().auto(), inputs);
      assertThat(meanError(device, Reduction.sum().accumulateIn(FLOAT16), inputs)).isLessThan(own);
      assertThat(meanError(device, Reduction.sum().accumulateIn(FLOAT32), inputs)).isLessThan(own);
    }
  }

  @OnEveryDevice
  void exactSumsSurviveCancellationAcrossTheWholeRange(Device device) {
    Random random = new Random(6);
    double[] large =
        random.doubles(60).map(it -> Math.scalb(it, random.nextInt(-1074, 1025))).toArray();
    double[] small =
        random.doubles(60, -1, 1).map(it -> Math.scalb(it, random.nextInt(-1074, 1024))).toArray();
    Codes up = Codes.of(FLOAT64, large);
    Codes down = Codes.of(FLOAT64, Arrays.stream(large).map(it -> -it).toArray());
    for (Reduction reduction : List.of(Reduction.sum().exact(), Reduction.avg().exact())) {
      assertReduces(
          device,
          reduction,
          List.of(up, up, Codes.of(FLOAT64, small), down, down),
          FLOAT64,
          random);
      assertReduces(
          device, reduction, List.of(down, Codes.of(FLOAT64, small), down), FLOAT64, random);
    }
  }

  @OnEveryDevice
  void knownHardCasesHold(Device device) {
    assertThat(reduceScalars(device, Reduction.sum().auto(), BFLOAT16, 256, 1, 1)).isEqualTo(256);
    assertThat(reduceScalars(device, Reduction.sum().wide(), BFLOAT16, 256, 1, 1)).isEqualTo(258);
    assertThat(reduceScalars(device, Reduction.avg(), FLOAT16, 65504, 65504, 65504))
        .isEqualTo(65504);
    assertThat(reduceScalars(device, Reduction.min(), DataType.UINT64, 0, 0x1p64)).isZero();
    assertThat(reduceScalars(device, Reduction.min(), FLOAT32, 1, Double.NaN, 3)).isNaN();
    assertThat(reduceScalars(device, Reduction.min(), FLOAT32, Double.NaN, 1, 3)).isNaN();
    assertThat(reduceScalars(device, Reduction.min(), FLOAT32, 3, 1, Double.NaN)).isNaN();
    assertThat(reduceScalars(device, Reduction.sum().wide(), FLOAT32, 1e8, 1, -1e8, 1))
        .isEqualTo(1);
    assertThat(reduceScalars(device, Reduction.sum().exact(), FLOAT32, 1e8, 1, -1e8, 1))
        .isEqualTo(2);
    assertThat(reduceScalars(device, Reduction.avg(), DataType.INT8, -128, -128, -127))
        .isEqualTo(-127);
    assertThat(1 / reduceScalars(device, Reduction.sum().wide(), FLOAT8_E4M3FN, -0.0, -0.0))
        .isNegative();
    assertThat(1 / reduceScalars(device, Reduction.min(), FLOAT32, 0.0, -0.0)).isNegative();
    assertThat(1 / reduceScalars(device, Reduction.max(), FLOAT32, -0.0, 0.0)).isPositive();
  }

  @Test
  void float128KeepsAHundredBits() {
    try (Tensor one = Codes.of(DataType.FLOAT128, 1).on(Device.CPU);
        Tensor tiny = Codes.of(DataType.FLOAT128, 0x1p-100).on(Device.CPU)) {
      Reduction.sum().apply(List.of(one, tiny), one);
      assertThat(one.toBigDecimalArray()[0])
          .isEqualByComparingTo(BigDecimal.ONE.add(Oracle.powerOfTwo(-100)));
    }
  }

  private static List<Reduction> everyReductionOf(DataType type, Device device) {
    List<Reduction> all = new ArrayList<>();
    for (Operator operator : Operator.values()) {
      Reduction plain = Reduction.of(operator);
      all.addAll(List.of(plain, plain.auto(), plain.wide(), plain.exact()));
      Types.where(it -> it != type)
          .forEach(accumulator -> all.add(plain.accumulateIn(accumulator)));
    }
    return all.stream().filter(it -> it.supports(type, device)).toList();
  }

  private static Codes reduce(Device device, Reduction reduction, List<Codes> inputs) {
    try (Arena arena = new Arena(device)) {
      List<Tensor> tensors = inputs.stream().map(it -> arena.holding(it, 0)).toList();
      reduction.apply(tensors, tensors.get(0));
      ReductionOracle.reduce(reduction, inputs, inputs.get(0).type())
          .assertHeldBy(tensors.get(0), i -> reduction.toString());
      return Codes.of(tensors.get(0));
    }
  }

  private static double meanError(Device device, Reduction reduction, List<Codes> inputs) {
    Codes sums = reduce(device, reduction, inputs);
    return IntStream.range(0, sums.count())
        .mapToDouble(
            i -> valueAt(sums, i) - inputs.stream().mapToDouble(it -> valueAt(it, i)).sum())
        .map(Math::abs)
        .average()
        .orElseThrow();
  }

  private static double reduceScalars(
      Device device, Reduction reduction, DataType type, double... values) {
    Codes result =
        reduce(
            device, reduction, Arrays.stream(values).mapToObj(it -> Codes.of(type, it)).toList());
    return type.decode(result.codeAt(0).longValue());
  }

  private static double valueAt(Codes codes, int i) {
    return codes.valueAt(i).value().doubleValue();
  }
}
