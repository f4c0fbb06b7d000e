package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.FLOAT8_E4M3B15;
import static org.narrowcast.DataType.FLOAT8_E4M3FN;
import static org.narrowcast.DataType.FLOAT8_E5M2;

import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Types;

class CastTest {
  @OnEveryDevice
  void everyPairOfTypesMatchesTheOracle(Device device) {
    Random random = new Random(1);
    for (DataType source : Types.on(device)) {
      Codes input = Codes.random(source, 211, random);
      try (Arena arena = new Arena(device)) {
        Tensor from = arena.holding(input, random.nextInt(4));
        for (DataType target : Types.on(device)) {
          boolean dropsImaginary = source != source.part() && target == target.part();
          if (dropsImaginary || target == source || target == DataType.FLOAT8_E8M0FNU) {
            continue;
          }
          Tensor to = arena.junk(target, input.count(), random.nextInt(4));
          assertCast(input, from, to, Cast.DEFAULT);
          assertCast(input, from, to, Types.randomCast(target, random));
        }
      }
    }
  }

  @OnEveryDevice
  void tiesAndTheirNeighboursRoundOnce(Device device) {
    for (DataType target : Types.NARROW) {
      for (DataType source : List.of(FLOAT32, FLOAT64)) {
        Codes input = aroundEveryTie(target, source);
        try (Tensor from = input.on(device);
            Tensor to = Tensor.zeros(target, device, input.count())) {
          for (Rounding rounding : Types.roundingsTo(target)) {
            for (Overflow overflow : Overflow.values()) {
              assertCast(input, from, to, Cast.of(rounding).overflow(overflow));
            }
          }
        }
      }
    }
  }

  @Test
  void singleValuesInPlainJavaMatchTheOracle() {
    Random random = new Random(2);
    for (DataType target : Types.where(type -> type == type.part() && type.bits() <= 64)) {
      if (target == DataType.FLOAT8_E8M0FNU) {
        continue;
      }
      Codes input =
          Types.NARROW.contains(target)
              ? aroundEveryTie(target, FLOAT64)
              : Codes.random(FLOAT64, 600, random);
      for (int i = 0; i < input.count(); i++) {
        double value = Double.longBitsToDouble(input.codeAt(i).longValue());
        for (Cast cast :
            List.of(
                Cast.DEFAULT, Types.randomCast(target, random), Types.randomCast(target, random))) {
          BigInteger code = Oracle.cast(target, input.valueAt(i), cast, 0);
          assertThat(target.encode(value, cast))
              .as("%s to %s, %s", value, target, cast)
              .isEqualTo(code.longValue());
          long nearest =
              Oracle.encode(FLOAT64, Oracle.decode(target, code), Cast.DEFAULT, 0).longValue();
          assertThat(Double.doubleToLongBits(target.decode(code.longValue()))).isEqualTo(nearest);
        }
      }
    }
  }

  @OnEveryDevice
  void anyCountAtAnOddOffsetLeavesItsNeighboursAlone(Device device) {
    Random random = new Random(3);
    List<DataType> narrow =
        List.of(
            FLOAT8_E4M3B15,
            DataType.FLOAT8_E4M3B15FN,
            FLOAT8_E4M3FN,
            FLOAT8_E5M2,
            DataType.FLOAT6_E2M3FN,
            DataType.FLOAT6_E3M2FN,
            DataType.FLOAT4_E2M1FN,
            FLOAT16,
            BFLOAT16);
    for (DataType type : narrow) {
      for (int count : new int[] {0, 1, 127, 129, 1_000_003}) {
        assertTiledCast(device, FLOAT32, type, count, random);
        assertTiledCast(device, type, FLOAT32, count, random);
      }
    }
  }

  @OnEveryDevice
  void outputsTooLargeForTheCacheAreRight(Device device) {
    Random random = new Random(4);
    assertTiledCast(device, FLOAT32, FLOAT8_E4M3FN, 9_000_001, random);
    assertTiledCast(device, FLOAT32, BFLOAT16, 4_500_001, random);
    assertTiledCast(device, BFLOAT16, FLOAT16, 4_500_001, random);
    assertTiledCast(device, FLOAT8_E5M2, FLOAT32, 2_500_001, random);
  }

  @OnEveryDevice
  void knownHardCasesHold(Device device) {
    assertThat(castOne(device, 1 + 0x1p-8 + 0x1p-40, BFLOAT16, Cast.DEFAULT)).isEqualTo(1.0078125);
    assertThat(castOne(device, -431.99999999999994, FLOAT8_E4M3FN, Cast.DEFAULT)).isEqualTo(-416);
    assertThat(castOne(device, 465, FLOAT8_E4M3FN, Cast.DEFAULT)).isEqualTo(448);
    assertThat(castOne(device, 465, FLOAT8_E4M3FN, Cast.of(Overflow.NON_FINITE))).isNaN();
    assertThat(castOne(device, 1e300, BFLOAT16, Cast.of(Rounding.TOWARD_ZERO)))
        .isEqualTo(0x1.FEp127);
    try (Tensor tiny = Codes.of(FLOAT64, -1e-8).on(device);
        Tensor zero = tiny.to(DataType.FLOAT8_E4M3FNUZ)) {
      assertThat(zero.toByteArray()).containsExactly(0);
    }
  }

  @OnEveryDevice
  void aCopyKeepsItsBitsUnlessAskedToSaturate(Device device) {
    Codes codes = Codes.generate(FLOAT16, 1 << 16, BigInteger::valueOf);
    try (Tensor from = codes.on(device);
        Tensor copy = from.to(FLOAT16)) {
      codes.assertHeldBy(copy, i -> "a copy");
      assertCast(codes, copy, copy, Cast.of(Overflow.SATURATE));
    }
  }

  @OnEveryDevice
  void stochasticRoundingIsUnbiasedAndTheSameInPieces(Device device) {
    int count = 1 << 20;
    Cast cast = Cast.of(Rounding.STOCHASTIC).seed(7);
    try (Tensor from = Codes.of(FLOAT32, 1.03).repeatedTo(count).on(device);
        Tensor whole = from.to(FLOAT8_E4M3FN, cast);
        Tensor pieces = Tensor.zeros(FLOAT8_E4M3FN, device, count);
        Tensor reseeded = from.to(FLOAT8_E4M3FN, cast.seed(8))) {
      // Five standard deviations of the mean of choices between 1 and 1.125.
      assertThat(Arrays.stream(whole.toDoubleArray()).average().orElseThrow())
          .isCloseTo(1.03, within(2.7e-4));
      for (int at = 0; at < count; at += 50_001) {
        int end = Math.min(at + 50_001, count);
        pieces.slice(at, end).copyFrom(from.slice(at, end), cast.firstIndex(at));
      }
      Codes.of(whole).assertHeldBy(pieces, i -> "a cast in pieces");
      assertThat(Arrays.equals(reseeded.toByteArray(), whole.toByteArray())).isFalse();
    }
  }

  @Test
  void heapArraysCastAsTensorsDo() {
    Codes input = Codes.random(FLOAT32, 1009, new Random(5)).repeatedTo(2_500_001);
    Cast cast = Cast.of(Rounding.STOCHASTIC).seed(3);
    for (DataType type : List.of(FLOAT8_E4M3B15, DataType.FLOAT4_E2M1FN)) {
      try (Tensor floats = input.on(Device.CPU);
          Tensor narrow = floats.to(type, cast)) {
        byte[] codes = new byte[(int) narrow.byteSize()];
        type.encode(floats.toFloatArray(), codes, cast);
        assertThat(Arrays.mismatch(codes, narrow.toByteArray())).isEqualTo(-1);
        float[] values = new float[input.count()];
        type.decode(codes, values);
        assertThat(Arrays.mismatch(values, narrow.toFloatArray())).isEqualTo(-1);
      }
    }
  }

  @Test
  void castsThatDoNotExistSayWhatToDo() {
    try (Tensor complex = Tensor.zeros(DataType.COMPLEX64, Device.CPU, 2);
        Tensor floats = Tensor.of(1f)) {
      assertThatThrownBy(() -> complex.to(FLOAT32))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContaining("imaginary");
      assertThatThrownBy(() -> floats.to(DataType.FLOAT8_E8M0FNU))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContaining("never cast to");
      assertThatThrownBy(() -> floats.to(BFLOAT16, Cast.of(Rounding.VIA_FLOAT16)))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContaining("8-bit");
    }
  }

  private static void assertCast(Codes input, Tensor from, Tensor to, Cast cast) {
    to.copyFrom(from, cast);
    int perInput = to.type() != to.type().part() && input.parts() == input.count() ? 2 : 1;
    input
        .castTo(to.type(), cast)
        .assertHeldBy(to, i -> input.type() + " " + input.valueAt(i / perInput) + ", " + cast);
  }

  private static void assertTiledCast(
      Device device, DataType source, DataType target, int count, Random random) {
    Codes tile = Codes.random(source, 1009, random);
    try (Arena arena = new Arena(device)) {
      Tensor to = arena.junk(target, count, random.nextBoolean() ? 3 : 7);
      to.copyFrom(arena.holding(tile.repeatedTo(count), 3));
      tile.castTo(target, Cast.DEFAULT)
          .repeatedTo(count)
          .assertHeldBy(to, i -> source + " " + tile.valueAt(i % 1009));
    }
  }

  private static double castOne(Device device, double value, DataType type, Cast cast) {
    try (Tensor from = Codes.of(FLOAT64, value).on(device);
        Tensor to = from.to(type, cast)) {
      return to.toDoubleArray()[0];
    }
  }

  /**
   * Each value and tie of a format (a sample, for 16 bits), the points where rounding via float16
   * reaches a tie, and the source type's neighbours of all those, with alternating signs.
   */
  private static Codes aroundEveryTie(DataType target, DataType source) {
    DoubleStream.Builder points = DoubleStream.builder();
    int largest = Oracle.largestCode(target);
    for (int code = 0; code <= largest; code += code < 20 || code > largest - 300 ? 1 : 251) {
      double value = Oracle.decode(target, code).value().doubleValue();
      double step =
          Math.abs(
              Oracle.decode(target, code < largest ? code + 1 : code - 1).value().doubleValue()
                  - value);
      double tie = value + step / 2;
      double belowTie =
          tie - Math.scalb(1.0, Math.max(Math.getExponent(Math.nextDown(tie)), -14) - 11);
      for (double point :
          target.bits() == 8 ? new double[] {value, tie, belowTie} : new double[] {value, tie}) {
        double sign = code % 3 == 0 ? -1 : 1;
        points.add(sign * point);
        points.add(sign * (source == FLOAT32 ? Math.nextUp((float) point) : Math.nextUp(point)));
        if (point > 0) {
          points.add(
              sign * (source == FLOAT32 ? Math.nextDown((float) point) : Math.nextDown(point)));
        }
      }
    }
    return Codes.of(source, points.build().toArray());
  }
}
