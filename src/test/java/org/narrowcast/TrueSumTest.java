package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.COMPLEX64;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.FLOAT8_E4M3FN;
import static org.narrowcast.DataType.FLOAT8_E5M2;
import static org.narrowcast.DataType.FLOAT8_E5M2FNUZ;
import static org.narrowcast.DataType.INT32;
import static org.narrowcast.DataType.INT64;
import static org.narrowcast.DataType.INT8;
import static org.narrowcast.Reduction.avg;
import static org.narrowcast.Reduction.sum;
import static org.narrowcast.testing.ReductionChecks.assertReduces;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.HardSums;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.ReductionOracle;
import org.narrowcast.testing.Types;

/** With no accumulator named, a sum or an average is the true one, rounded once. */
class TrueSumTest {
  private static final List<DataType> FLOATS =
      List.of(FLOAT8_E5M2, FLOAT8_E5M2FNUZ, FLOAT8_E4M3FN, FLOAT16, BFLOAT16, FLOAT32, FLOAT64);

  /** More rounds find rarer faults; the default keeps the build quick. */
  private static final int ROUNDS = Integer.getInteger("narrowcast.test.rounds", 1);

  @OnEveryDevice
  void smallTermsCount(Device device) {
    assertThat(reduce(device, sum(), FLOAT8_E5M2, FLOAT8_E5M2, times(16, 0.25))).isEqualTo(4);
    assertThat(reduce(device, sum(), BFLOAT16, FLOAT32, times(1000, 1))).isEqualTo(1000);
    assertThat(reduce(device, sum(), BFLOAT16, BFLOAT16, 256, 1, 0x1p-30)).isEqualTo(258);
  }

  @OnEveryDevice
  void theOrderDoesNotMatter(Device device) {
    for (int up = 0; up < 4; up++) {
      for (int step = 1; step < 4; step++) {
        double[] terms = times(4, 1);
        terms[up] = 1e8;
        terms[(up + step) % 4] = -1e8;
        assertThat(reduce(device, sum(), FLOAT32, FLOAT32, terms)).isEqualTo(2);
      }
    }
  }

  @OnEveryDevice
  void nothingOverflowsOnTheWay(Device device) {
    assertThat(reduce(device, avg(), FLOAT32, FLOAT32, 3e38f, 3e38f)).isEqualTo(3e38f);
    assertThat(reduce(device, avg(), BFLOAT16, BFLOAT16, 0x1p127, 0x1p127)).isEqualTo(0x1p127);
    assertThat(reduce(device, avg(), FLOAT64, FLOAT64, times(3, 1.7e308))).isEqualTo(1.7e308);
    assertThat(reduce(device, sum(), FLOAT32, FLOAT32, 3e38f, 3e38f, -3e38f)).isEqualTo(3e38f);
  }

  @OnEveryDevice
  void integersWrapOnlyInASumIntoTheirOwnType(Device device) {
    assertThat(reduce(device, sum(), INT8, INT64, 100, 100)).isEqualTo(200);
    assertThat(reduce(device, sum(), INT8, INT8, 100, 100)).isEqualTo(-56);
    assertThat(reduce(device, sum(), INT32, INT8, 100, 100)).isEqualTo(127);
    assertThat(reduce(device, sum().exact(), INT8, INT8, 100, 100)).isEqualTo(127);
    assertThat(reduce(device, sum().auto(), INT8, INT64, 100, 100)).isEqualTo(-56);
    assertThat(reduce(device, avg(), INT32, FLOAT32, 1, 2)).isEqualTo(1.5);
    assertThat(reduce(device, avg(), INT64, FLOAT64, 1, 1, 2)).isEqualTo(4.0 / 3);
    assertThat(reduce(device, avg(), INT32, INT32, -1, -2)).isEqualTo(-1);
    assertThat(reduce(device, avg().wide(), INT32, FLOAT32, 1, 2)).isEqualTo(1);
  }

  @OnEveryDevice
  void integerAveragesMatchTheOracleInEveryOutput(Device device) {
    Random random = new Random(1);
    for (DataType type : Types.where(it -> it.kind() == DataType.Kind.INTEGER)) {
      List<Codes> inputs = Stream.generate(() -> Codes.random(type, 30, random)).limit(7).toList();
      for (DataType output : realOutputsOn(device)) {
        Reduction average = avg().cast(Types.randomCast(output, random));
        assertReduces(device, average, inputs.subList(0, random.nextInt(2, 8)), output, random);
      }
    }
  }

  @OnEveryDevice
  void hardSumsMatchTheOracle(Device device) {
    Random random = new Random(2);
    for (int round = 0; round < ROUNDS; round++) {
      for (DataType type : FLOATS) {
        for (int terms : new int[] {2, 3, 4, 7, 8, 70}) {
          // The oracle is slow on doubles from all over their range.
          int count = (terms > 8 ? 100 : 330) / (type == FLOAT64 ? 4 : 1);
          List<Codes> inputs = HardSums.draw(type, terms, count, random);
          assertReduces(device, sum(), inputs, type, random);
          assertReduces(device, avg(), inputs, type, random);
        }
      }
    }
  }

  @OnEveryDevice
  void hardSumsAreCastOnceToAnyOutputByAnyRule(Device device) {
    Random random = new Random(3);
    for (int round = 0; round < ROUNDS; round++) {
      for (DataType type : FLOATS) {
        List<DataType> outputs = new ArrayList<>(FLOATS);
        Stream.generate(() -> Types.pick(realOutputsOn(device), random))
            .limit(3)
            .forEach(outputs::add);
        for (DataType output : outputs) {
          int count = type == FLOAT64 ? 40 : 150;
          List<Codes> inputs = HardSums.draw(type, random.nextInt(1, 9), count, random);
          assertReduces(device, random.nextBoolean() ? sum() : avg(), inputs, output, random);
          Reduction other = random.nextBoolean() ? sum() : avg();
          assertReduces(
              device, other.cast(Types.randomCast(output, random)), inputs, output, random);
        }
      }
    }
  }

  @OnEveryDevice
  void longTensorsOfHardSumsAreRightInAnyOrder(Device device) {
    Random random = new Random(4);
    for (DataType type : List.of(FLOAT8_E5M2, FLOAT16, BFLOAT16, FLOAT32, FLOAT64, COMPLEX64)) {
      List<Codes> tiles = new ArrayList<>(HardSums.draw(type, 5, 211, random));
      Reduction reduction = random.nextBoolean() ? sum() : avg();
      Codes expected = ReductionOracle.reduce(reduction, tiles, type);
      Collections.shuffle(tiles, random);
      int count = 70_001;
      try (Arena arena = new Arena(device)) {
        Tensor output = arena.junk(type, count, 3);
        reduction.apply(
            tiles.stream().map(it -> arena.holding(it.repeatedTo(count), 3)).toList(), output);
        expected.repeatedTo(count).assertHeldBy(output, i -> reduction + " of " + type);
      }
    }
  }

  private static List<DataType> realOutputsOn(Device device) {
    return Types.on(device).stream()
        .filter(it -> it == it.part() && it.bits() >= 8 && it != DataType.FLOAT8_E8M0FNU)
        .toList();
  }

  private static double[] times(int count, double value) {
    return DoubleStream.generate(() -> value).limit(count).toArray();
  }

  /** Reduces tensors that are long enough for whole vectors and a rest, and all one value. */
  private static double reduce(
      Device device, Reduction reduction, DataType type, DataType output, double... terms) {
    int count = 131;
    try (Arena arena = new Arena(device)) {
      List<Tensor> inputs =
          Arrays.stream(terms)
              .mapToObj(it -> arena.holding(Codes.of(type, it).repeatedTo(count), 0))
              .toList();
      Tensor result = arena.junk(output, count, 0);
      reduction.apply(inputs, result);
      Codes codes = Codes.of(result);
      codes.repeatedTo(1).repeatedTo(count).assertHeldBy(result, i -> "the first element");
      return Oracle.decode(output, codes.codeAt(0)).value().doubleValue();
    }
  }
}
