package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ScorerTest {
  private static final Expression ENCODED = new BoundReference(0, DataTypes.BinaryType, true);

  @ParameterizedTest
  @ValueSource(
      strings = {"e4m3/row", "int8/128", "bf16", "float32", "nvfp4", "mxfp6-e2m3", "float64"})
  void everyMeasureIsThatOfTheStoredValues(String encoding) {
    Random random = new Random(1);
    // More lengths than a thread keeps layouts for, and some of them twice.
    for (int length : new int[] {768, 1, 3, 768, 64, 5000, 2, 4, 8, 12, 16, 20, 768, 64}) {
      byte[] row = encode(encoding, random.doubles(length, -1, 1).toArray());
      byte[] other = encode("e5m2", random.doubles(length, -1, 1).toArray());
      double[] values = EncodedVectors.decode(row);
      double[] query = EncodedVectors.decode(other);
      double dot = IntStream.range(0, length).mapToDouble(i -> values[i] * query[i]).sum();
      double norms = norm(values) * norm(query);
      double distance =
          norm(IntStream.range(0, length).mapToDouble(i -> values[i] - query[i]).toArray());

      assertThat(score(Measure.DOT, row, query)).isCloseTo(dot, within(1e-6 * norms));
      assertThat(score(Measure.COSINE, row, query)).isCloseTo(dot / norms, within(1e-6));
      assertThat(score(Measure.DISTANCE, row, query)).isCloseTo(distance, within(1e-6 * distance));
      assertThat(new Scorer(Measure.DOT, ENCODED, ENCODED).applyAsDouble(other, row))
          .isCloseTo(dot, within(1e-6 * norms));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "0x1p100, 0x1p100",
    "0x1p-100, 0x1p-100",
    "1, 0x1p600",
    "1, 0x1p-600",
    "0x1p100, 0x1.0001p-140"
  })
  void whatFloat32CannotHoldIsDoneInFloat64(double rowUnit, double queryUnit) {
    byte[] row = encode("bf16", 3 * rowUnit, 4 * rowUnit);
    double[] query = {0, queryUnit};
    double distance = Math.hypot(3 * rowUnit, 4 * rowUnit - queryUnit);

    assertThat(score(Measure.DOT, row, query)).isEqualTo(4 * rowUnit * queryUnit);
    assertThat(score(Measure.COSINE, row, query)).isEqualTo(0.8);
    assertThat(score(Measure.DISTANCE, row, query)).isCloseTo(distance, within(1e-7 * distance));
  }

  @Test
  void nearNeighboursKeepTheirDistanceAndANanShows() {
    assertThat(score(Measure.DISTANCE, encode("bf16", 1024, 1), 1024, 1 + 0x1p-20))
        .isEqualTo(0x1p-20);
    for (Measure measure : Measure.values()) {
      assertThat(score(measure, encode("bf16", Double.NaN, 1), 1, 1)).isNaN();
    }
  }

  @Test
  void aFlippedBitIsNoticedInARowLikeTheOneBefore() {
    byte[] good = encode("int8/row", 1, 2, 3);
    for (int bit = 0; bit < 8 * good.length; bit++) {
      byte[] flipped = good.clone();
      flipped[bit / 8] ^= (byte) (1 << (bit % 8));

      assertThat(score(Measure.DOT, good, 0, 0, 1)).isCloseTo(3, within(1e-6));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> score(Measure.DOT, flipped, 0, 0, 1))
          .withMessageContaining("damaged");
    }
  }

  private static double score(Measure measure, byte[] row, double... query) {
    Literal constant =
        new Literal(
            UnsafeArrayData.fromPrimitiveArray(query),
            DataTypes.createArrayType(DataTypes.DoubleType));
    return new Scorer(measure, ENCODED, constant).applyAsDouble(row, constant.value());
  }

  private static byte[] encode(String encoding, double... values) {
    return EncodedVectors.encode(values, Encoding.parse(encoding));
  }

  private static double norm(double[] values) {
    return Math.sqrt(Arrays.stream(values).map(value -> value * value).sum());
  }
}
