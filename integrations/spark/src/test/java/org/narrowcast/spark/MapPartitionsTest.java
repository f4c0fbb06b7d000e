package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.narrowcast.Device;
import org.narrowcast.Reduction;

@Timeout(180)
class MapPartitionsTest {
  @Test
  void ranksAreExecutorsThatShareMemoryAndKnowTheirGpu() {
    record Seen(int rank, int size, float total, int sharing, Device device, long process)
        implements Serializable {}

    List<Seen> seen =
        SparkCollectives.mapPartitions(
                Cluster.numbers(100, 2),
                (world, rows) -> {
                  float[] total = {0};
                  rows.forEachRemaining(row -> total[0] += row);
                  for (int step = 0; step < 10; step++) {
                    world.allReduce(total, Reduction.sum());
                  }
                  return List.of(
                          new Seen(
                              world.rank(),
                              world.size(),
                              total[0],
                              world.sharedMemoryPeers(),
                              SparkCollectives.device(),
                              ProcessHandle.current().pid()))
                      .iterator();
                })
            .collect();

    float total = 4950 * 512;
    assertThat(seen)
        .containsExactly(
            new Seen(0, 2, total, 1, Device.cuda(5), seen.get(0).process()),
            new Seen(1, 2, total, 1, Device.cuda(5), seen.get(1).process()));
    assertThat(seen.get(0).process()).isNotEqualTo(seen.get(1).process());
  }

  @Test
  void resultsKeepTheirPartitionsAndOrderAndMayBeLazy() {
    List<List<Long>> partitions =
        SparkCollectives.mapPartitions(
                Cluster.numbers(0, 2),
                (world, rows) ->
                    IntStream.range(0, 500)
                        .mapToObj(i -> world.allGather(1000L * world.rank() + i)[1 - world.rank()])
                        .iterator())
            .glom()
            .collect();

    assertThat(partitions)
        .containsExactly(
            IntStream.range(1000, 1500).mapToObj(i -> (long) i).toList(),
            IntStream.range(0, 500).mapToObj(i -> (long) i).toList());
  }

  /** It has an encoder, but is not serializable. */
  public static final class Share {
    private long rows;

    public long getRows() {
      return rows;
    }

    public void setRows(long rows) {
      this.rows = rows;
    }
  }

  @Test
  void aDatasetMapsToWhateverHasAnEncoder() {
    Dataset<Share> shares =
        SparkCollectives.mapPartitions(
            Cluster.SESSION.range(0, 11, 1, 2),
            (world, rows) -> {
              long[] count = {0};
              rows.forEachRemaining(row -> count[0]++);
              Share others = new Share();
              others.setRows(world.allGather(count[0])[1 - world.rank()]);
              return List.of(others).iterator();
            },
            Encoders.bean(Share.class));

    assertThat(shares.collectAsList()).extracting(Share::getRows).containsExactly(6L, 5L);
  }

  @Test
  void morePartitionsThanSlotsAreDealtToTheRanksAskedFor() {
    RankFunction<Object, String> count =
        (world, rows) -> {
          long[] mine = {0};
          rows.forEachRemaining(row -> mine[0]++);
          return List.of(world + " of " + world.allReduce(mine[0], Reduction.sum())).iterator();
        };
    var union = Cluster.numbers(50, 5).union(Cluster.numbers(50, 4)).map(row -> (Object) row);
    Dataset<Long> dataset = Cluster.SESSION.range(0, 100, 1, 9);

    assertThat(SparkCollectives.on(union).ranks(2).mapPartitions(count).collect())
        .containsExactly("rank 0 of 2 of 100", "rank 1 of 2 of 100");
    assertThat(
            SparkCollectives.on(dataset)
                .ranks(2)
                .mapPartitions((world, rows) -> List.of(world.size()).iterator(), Encoders.INT())
                .collectAsList())
        .containsExactly(2, 2);
  }

  @Test
  void tooFewSlotsFailBeforeAnyJobStarts() {
    assertThatIllegalStateException()
        .isThrownBy(() -> SparkCollectives.mapPartitions(Cluster.numbers(9, 3), (w, rows) -> rows))
        .withMessageContaining("too few slots: 3 tasks");
  }

  @Test
  void eachClusterManagerStatesItsCoresInItsOwnWay() {
    SparkConf conf = new SparkConf(false).set("spark.executor.cores", "4");
    assertThat(Slots.requestedCores(conf.setMaster("yarn"))).isEmpty();
    assertThat(Slots.requestedCores(conf.set("spark.executor.instances", "3"))).hasValue(12);
    assertThat(Slots.requestedCores(conf.setMaster("spark://127.0.0.1:7077"))).isEmpty();
    assertThat(Slots.requestedCores(conf.set("spark.cores.max", "8"))).hasValue(8);
  }

  @Test
  void aGpuIsCountedAmongTheVisibleOnes() {
    assertThat(SparkCollectives.gpuAt("3", "2, 3")).isEqualTo(Device.cuda(1));
    assertThat(SparkCollectives.gpuAt("GPU-b", "GPU-b")).isEqualTo(Device.cuda(0));
    assertThatIllegalStateException()
        .isThrownBy(() -> SparkCollectives.gpuAt("GPU-b", null))
        .withMessageContaining("GPU-b");
    assertThatIllegalStateException()
        .isThrownBy(SparkCollectives::device)
        .withMessageContaining("only a Spark task");
  }
}
