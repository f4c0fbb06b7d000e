package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(180)
class SumTest {
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 7})
  void anyNumberOfPartitionsGivesTheSum(int partitions) {
    int length = 100_003;
    float[] expected = new float[length];
    for (int row = 0; row < 1000; row++) {
      expected[row * 7919 % length] += row;
      expected[length - 1]++;
    }

    float[] sum =
        SparkCollectives.sumFloats(
            Cluster.numbers(1000, partitions),
            length,
            (total, row) -> {
              total[row * 7919 % length] += row;
              total[length - 1]++;
            });

    assertThat(sum).isEqualTo(expected);
  }

  @Test
  void doublesKeepTheirPrecision() {
    double[] sum =
        SparkCollectives.sumDoubles(
            Cluster.numbers(4, 2), 1, (total, row) -> total[0] += 1 + row * 0x1p-40);

    assertThat(sum).containsExactly(4 + 6 * 0x1p-40);
  }

  @Test
  void nothingSumsToZeros() {
    assertThat(SparkCollectives.sumFloats(Cluster.CONTEXT.emptyRDD(), 2, (total, row) -> {}))
        .containsExactly(0, 0);
    assertThat(SparkCollectives.sumFloats(Cluster.numbers(0, 2), 2, (total, row) -> total[0]++))
        .containsExactly(0, 0);
    assertThat(SparkCollectives.sumFloats(Cluster.numbers(4, 2), 0, (total, row) -> {})).isEmpty();
  }

  @Test
  void aNegativeLengthIsRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> SparkCollectives.sumFloats(Cluster.numbers(4, 2), -1, (total, row) -> {}))
        .withMessageContaining("-1");
  }
}
