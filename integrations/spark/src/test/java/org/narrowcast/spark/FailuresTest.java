package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.narrowcast.Reduction;
import org.narrowcast.collective.Communicator;

@Timeout(180)
class FailuresTest {
  @Test
  void aKilledExecutorAndThenAFailedTaskAreBothRetried() {
    List<String> results =
        SparkCollectives.mapPartitions(
                Cluster.numbers(10, 2),
                (world, rows) -> {
                  int attempt = TaskContext.get().stageAttemptNumber();
                  float[] total = {0};
                  rows.forEachRemaining(row -> total[0] += row);
                  world.barrier();
                  if (attempt == 0 && world.rank() == 0) {
                    Runtime.getRuntime().halt(137);
                  }
                  if (attempt == 1 && world.rank() == 1) {
                    throw new IOException("a bad disk");
                  }
                  world.allReduce(total, Reduction.sum());
                  return List.of(total[0] + " in attempt " + attempt).iterator();
                })
            .collect();

    assertThat(results).containsExactly("45.0 in attempt 2", "45.0 in attempt 2");
  }

  @Test
  void aSumOutlivesAKilledExecutor(@TempDir File folder) {
    File killed = new File(folder, "killed");

    float[] sum =
        SparkCollectives.sumFloats(
            twoPartitionsOnTwoExecutors(),
            1,
            (total, row) -> {
              if (row == 7 && killed.createNewFile()) {
                Runtime.getRuntime().halt(137);
              }
              total[0] += row;
            });

    assertThat(killed).exists();
    assertThat(sum).containsExactly(45);
  }

  @Test
  void aLastingFailureIsReportedByItsCause() {
    var failing =
        SparkCollectives.mapPartitions(
            Cluster.numbers(2, 2),
            (world, rows) -> {
              if (world.rank() == 1) {
                throw new IOException("a bad disk");
              }
              world.barrier();
              return rows;
            });

    assertThatThrownBy(failing::collect).hasMessageContaining("a bad disk");
    assertThatThrownBy(
            () ->
                SparkCollectives.sumFloats(
                    Cluster.numbers(2, 2), 1, (total, row) -> total[row] = 1))
        .hasMessageContaining("ArrayIndexOutOfBoundsException");
  }

  @Test
  void cancellingFreesRanksThatWaitOrSleep(@TempDir File folder) throws Exception {
    Future<List<Integer>> job =
        SparkCollectives.mapPartitions(
                Cluster.numbers(2, 2),
                (world, rows) -> {
                  try (Communicator part = world.split(0, 0)) {
                    touch(folder, "started-" + world.rank());
                    if (world.rank() == 0) {
                      Thread.sleep(Duration.ofHours(1).toMillis());
                    }
                    part.barrier();
                    return rows;
                  } finally {
                    touch(folder, "freed-" + world.rank());
                  }
                })
            .collectAsync();
    awaitFiles(folder, "started-0", "started-1");

    job.cancel(true);

    awaitFiles(folder, "freed-0", "freed-1");
    assertThat(SparkCollectives.mapPartitions(Cluster.numbers(2, 2), (w, rows) -> rows).collect())
        .containsExactly(0, 1);
  }

  @Test
  void aCancelledSumIsNotRetried(@TempDir File folder) throws Exception {
    var rows = twoPartitionsOnTwoExecutors();
    CompletableFuture<float[]> sum =
        CompletableFuture.supplyAsync(
            () ->
                SparkCollectives.sumFloats(
                    rows,
                    1,
                    (total, row) -> {
                      touch(folder, "row-" + row);
                      while (row == 0 && !TaskContext.get().isInterrupted()) {
                        Thread.sleep(10);
                      }
                    }));
    awaitFiles(folder, "row-0", "row-9");

    Cluster.CONTEXT.cancelAllJobs();

    assertThatThrownBy(sum::join).hasMessageContaining("cancelled");
  }

  @Test
  void twentyJobsLeakNoThreadDescriptorOrMemory() throws IOException {
    runJobs(2);
    List<Usage> before = usage();

    runJobs(20);

    List<Usage> after = usage();
    for (int i = 0; i < before.size(); i++) {
      // Spark's own use wavers a little. A leak of one thing in each job does not hide in that.
      assertThat(after.get(i).threads()).isLessThan(before.get(i).threads() + 5);
      assertThat(after.get(i).descriptors()).isLessThan(before.get(i).descriptors() + 5);
      assertThat(after.get(i).sharedMappings()).isLessThan(before.get(i).sharedMappings() + 5);
    }
  }

  /** Runs each kind of job in turn. */
  private static void runJobs(int count) {
    for (int job = 0; job < count / 2; job++) {
      JavaRDD<Integer> rows = Cluster.numbers(2, 2);
      assertThat(SparkCollectives.mapPartitions(rows, (world, same) -> same).count()).isEqualTo(2);
      assertThat(SparkCollectives.sumFloats(rows, 1 << 16, (total, row) -> total[0]++)[0])
          .isEqualTo(2);
    }
  }

  private record Usage(long process, long threads, long descriptors, long sharedMappings)
      implements Serializable {
    static Usage now() throws IOException {
      return new Usage(
          ProcessHandle.current().pid(),
          threadsThatSparkDoesNotPool(),
          new File("/proc/self/fd").list().length,
          Files.readAllLines(Path.of("/proc/self/maps")).stream()
              .filter(line -> line.contains(" rw-s "))
              .count());
    }

    /** Counts native threads too, which Java does not list. */
    private static long threadsThatSparkDoesNotPool() {
      long pooled =
          Thread.getAllStackTraces().keySet().stream()
              .filter(thread -> !thread.getName().matches("narrowcast.*|pool-.*"))
              .count();
      return new File("/proc/self/task").list().length - pooled;
    }
  }

  /** Returns the executors' usage, in a fixed order, and then the driver's. */
  private static List<Usage> usage() throws IOException {
    var executors =
        Stages.barrier(Cluster.numbers(2, 2)).map(row -> Usage.now()).collect().stream()
            .sorted(Comparator.comparing(Usage::process));
    return Stream.concat(executors, Stream.of(Usage.now())).toList();
  }

  /** A sum makes do with fewer executors, so wait until an earlier test's victim is replaced. */
  private static JavaRDD<Integer> twoPartitionsOnTwoExecutors() {
    JavaRDD<Integer> rows = Cluster.numbers(10, 2);
    Slots.require(rows.rdd(), 2);
    return rows;
  }

  private static void touch(File folder, String name) throws IOException {
    new File(folder, name).createNewFile();
  }

  private static void awaitFiles(File folder, String... names) throws InterruptedException {
    for (String name : names) {
      while (!new File(folder, name).exists()) {
        Thread.sleep(10);
      }
    }
  }
}
