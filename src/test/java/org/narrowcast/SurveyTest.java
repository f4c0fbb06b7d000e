package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.testing.Codes;

@Tag("kernels")
class SurveyTest {
  static Stream<DataType> types() {
    return Arrays.stream(DataType.values()).filter(Survey::takes);
  }

  @ParameterizedTest
  @MethodSource("types")
  void findsTheZerosAndTheLargestMagnitude(DataType type) {
    Random random = new Random(type.id());
    // The longest has more zeros in a row than a lane of bytes can count.
    for (int count : new int[] {1, 127, 129, 70_001}) {
      double[] values = new double[count];
      for (int i = 0; i < count; i++) {
        values[i] =
            (i < 40_000 && i > 200 ? 0 : random.nextInt(2) / 4.0) * (random.nextBoolean() ? 1 : -1);
      }
      values[random.nextInt(count)] = -0.75;
      long zeros = Arrays.stream(values).filter(value -> value == 0).count();
      try (Tensor whole = Tensor.zeros(type, Device.CPU, count + 2)) {
        Tensor tensor = whole.slice(1, count + 1);
        tensor.copyFrom(values);
        assertThat(Survey.of(tensor)).as("%d values", count).isEqualTo(new Survey(zeros, 0.75));
        assertThat(Survey.zerosIn(tensor)).isEqualTo(zeros);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"e2m1fn", "e2m3fn", "e3m2fn"})
  void countsPackedZerosButNotTheSpareBitsOfAByte(String type) {
    try (Tensor tensor = Tensor.zeros(DataType.parse(type), Device.CPU, 5)) {
      tensor.copyFrom(new double[] {-0.0, 1, 6, 0, 0});
      assertThat(Survey.zerosIn(tensor)).isEqualTo(3);
    }
    Codes codes = Codes.random(DataType.parse(type), 1003, new Random(1));
    try (Tensor tensor = codes.on(Device.CPU)) {
      assertThat(Survey.zerosIn(tensor))
          .isEqualTo(IntStream.range(0, 1003).filter(i -> codes.valueAt(i).shadow() == 0).count());
    }
  }

  @ParameterizedTest
  @EnumSource(DataType.class)
  void takesSaysWhichTypesAreRefused(DataType type) {
    try (Tensor empty = Tensor.zeros(type, Device.CPU, 0)) {
      if (Survey.takes(type)) {
        assertThat(Survey.of(empty)).isEqualTo(new Survey(0, 0));
      } else {
        assertThatThrownBy(() -> Survey.of(empty))
            .isInstanceOf(UnsupportedOperationException.class)
            .hasMessageContaining("cannot be surveyed");
      }
    }
  }

  @ParameterizedTest
  @MethodSource("types")
  void aNanIsTheLargestAndNoZero(DataType type) {
    try (Tensor tensor = Tensor.zeros(type, Device.CPU, 3)) {
      tensor.copyFrom(new double[] {0, Double.NaN, 0.5});
      double largest = type == DataType.FLOAT8_E4M3B15FN ? 1.875 : Double.NaN;
      assertThat(Survey.of(tensor)).isEqualTo(new Survey(1, largest));
    }
  }
}
