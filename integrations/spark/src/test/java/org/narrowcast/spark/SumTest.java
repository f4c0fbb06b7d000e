package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.io.File;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Quantization;

@Timeout(180)
class SumTest {
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 7, 40})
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

  /** A short array comes back with the tasks, and a long one from the executors. */
  @ParameterizedTest
  @ValueSource(ints = {1, 300_000})
  void unionsCoalescesAndBarrierStagesAllGiveTheTrueSum(int length) {
    // In float32, any fold of these in order loses a 1.
    JavaRDD<Float> rows = Cluster.CONTEXT.parallelize(List.of(0x1p30f, 1f, -0x1p30f, 1f), 4);
    RowAdder<float[], Float> adder = (total, row) -> total[length - 1] += row;

    assertThat(SparkCollectives.sumFloats(rows.union(rows), length, adder)).endsWith(4);
    assertThat(SparkCollectives.sumFloats(rows.map(Math::signum).coalesce(3), length, adder))
        .endsWith(2);
    JavaRDD<Float> barrier = Stages.barrier(Cluster.numbers(2, 2).map(row -> row + 1f));
    assertThat(SparkCollectives.sumFloats(barrier, length, adder)).endsWith(3);
  }

  @Test
  void aDatasetIsSummedOverAWire() {
    Dataset<Long> rows = Cluster.SESSION.range(0, 3, 1, 3);
    int length = 100_000;
    RowAdder<double[], Long> adder = (total, row) -> Arrays.fill(total, 257 << row);

    assertThat(SparkCollectives.on(rows).sumDoubles(length, adder)).containsOnly(7 * 257);
    assertThat(SparkCollectives.on(rows).wire(Quantization.parse("bf16")).sumDoubles(length, adder))
        .containsOnly(7 * 256);
  }

  /** So many bytes come through a communicator, in several terms for each chunk. */
  @ParameterizedTest
  @ValueSource(strings = {"float32", "none"})
  void aLargeSumIsTheTrueOneToo(String wire) {
    int length = (1 << 22) + 5;
    var rows =
        SparkCollectives.on(Cluster.CONTEXT.parallelize(List.of(0x1p30f, 1f, -0x1p30f, 2f, 3f), 5));
    float[] expected = new float[length];
    for (int i = 0; i < length; i++) {
      expected[i] = 6 * (i % 1000);
    }

    float[] sum =
        (wire.equals("none") ? rows : rows.wire(Quantization.parse(wire)))
            .sumFloats(
                length,
                (total, row) -> {
                  for (int i = 0; i < length; i++) {
                    total[i] = row * (i % 1000);
                  }
                });

    assertThat(Arrays.mismatch(sum, expected)).isEqualTo(-1);
    assertThat(DirectFetch.isWorthTrying(new Pieces<>(new NumberArrays.Floats(), length, null), 1))
        .as("that it has not failed")
        .isTrue();
  }

  @Test
  void aSumDoesNotWaitForABusySlot(@TempDir File folder) throws Exception {
    Slots.require(Cluster.numbers(2, 2).rdd(), 2);
    var busy =
        Cluster.numbers(1, 1)
            .foreachAsync(
                row -> {
                  Signals.give(folder, "busy");
                  Signals.await(folder, "summed");
                });
    Signals.await(folder, "busy");

    float[] sum =
        SparkCollectives.sumFloats(Cluster.numbers(4, 2), 1 << 18, (t, row) -> t[0] += row);

    Signals.give(folder, "summed");
    busy.get();
    assertThat(sum).startsWith(6, 0);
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
