package org.narrowcast.benchmarks.spark;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;
import org.narrowcast.spark.SparkCollectives;

/**
 * Times an iteration's communication: each of two executors has a gradient, and both need the sum.
 * Ways that are compared take turns, and every result is checked.
 */
final class Iterations {
  private static final String BROADCAST = "broadcast";
  private static final String LEAN_BROADCAST = "lean-broadcast";
  private static final String SOCKET = "socket";
  private static final String ARRAY = "array";
  private static final String TENSOR = "tensor";
  private static final String COPY = "copy";
  private static final int STEPS_IN_A_TURN = 8;

  private Iterations() {}

  static void run(JavaSparkContext spark) throws Exception {
    JavaRDD<Integer> rows = spark.parallelize(List.of(1, 2), 2);
    measure(spark, rows, 20, 18, 120);
    measure(spark, rows, 24, 6, 9);
    measureCancellation(rows);
  }

  private static void measure(
      JavaSparkContext spark, JavaRDD<Integer> rows, int power, int jobs, int turns)
      throws Exception {
    int length = 1 << power;
    Timings timings =
        SparkCollectives.mapPartitions(
                rows, (world, unused) -> List.of(inTask(world, length, turns)).iterator())
            .first();
    timings.addAll(onDriver(spark, rows, length, jobs));
    timings.print(String.valueOf(length));
  }

  /** Cancels ranks that wait for each other, and then runs a job that needs both their slots. */
  private static void measureCancellation(JavaRDD<Integer> rows) throws InterruptedException {
    var stuck =
        SparkCollectives.mapPartitions(
                rows,
                (world, same) -> {
                  try (Tensor never = Tensor.of(0f)) {
                    world.receive(never, 1 - world.rank());
                  }
                  return same;
                })
            .countAsync();
    Thread.sleep(3000);
    long start = System.nanoTime();
    if (!stuck.cancel(true)) {
      throw new IllegalStateException("the job ended before it was cancelled");
    }
    check(SparkCollectives.sumFloats(rows, 1, Iterations::addRow), 3);
    System.out.println("cancel\t" + (System.nanoTime() - start) / 1e9);
  }

  private static Timings inTask(Communicator world, int length, int turns) throws Exception {
    Timings timings = new Timings();
    float[] gradient = new float[length];
    float[] spare = new float[length];
    try (SocketExchange socket = new SocketExchange(world);
        Tensor tensor = Tensor.of(gradient)) {
      Map<String, Timings.Work> ways = new LinkedHashMap<>();
      ways.put(SOCKET, () -> socket.sum(gradient));
      ways.put(ARRAY, () -> world.allReduce(gradient, Reduction.sum()));
      ways.put(TENSOR, () -> world.allReduce(tensor, Reduction.sum()));
      ways.put(COPY, () -> System.arraycopy(gradient, 0, spare, 0, length));
      for (int turn = 0; turn < turns; turn++) {
        for (var way : ways.entrySet()) {
          Arrays.fill(gradient, world.rank() + 1f);
          tensor.copyFrom(gradient);
          for (int step = 0; step < STEPS_IN_A_TURN; step++) {
            world.barrier();
            timings.time(way.getKey(), way.getValue());
          }
          if (way.getKey().equals(TENSOR)) {
            tensor.copyTo(gradient);
          }
          if (!way.getKey().equals(COPY)) {
            check(gradient, 3 << (STEPS_IN_A_TURN - 1));
          }
        }
      }
    }
    return timings;
  }

  private static Timings onDriver(
      JavaSparkContext spark, JavaRDD<Integer> rows, int length, int jobs) throws Exception {
    Timings timings = new Timings();
    float[] zeros = new float[length];
    float[] empty = new float[0];
    for (int job = 0; job < jobs; job++) {
      timings.time(BROADCAST, () -> broadcastAndSum(spark, rows, zeros, zeros));
      timings.time(LEAN_BROADCAST, () -> broadcastAndSum(spark, rows, zeros, empty));
    }
    return timings;
  }

  private static void broadcastAndSum(
      JavaSparkContext spark, JavaRDD<Integer> rows, float[] weights, float[] zero) {
    Broadcast<float[]> shared = spark.broadcast(weights);
    // Reading the weights is what makes an executor fetch them.
    treeSum(rows.filter(row -> shared.value().length > 0), weights.length, zero);
    shared.destroy();
  }

  /** The zero travels with each job, so a careful user passes an empty array. */
  private static void treeSum(JavaRDD<Integer> rows, int length, float[] zero) {
    float[] sum =
        rows.treeAggregate(
            zero,
            (total, row) -> addRow(total.length == 0 ? new float[length] : total, row),
            Sums::merge);
    check(sum, 3);
  }

  private static float[] addRow(float[] total, int row) {
    for (int i = 0; i < total.length; i++) {
      total[i] += row;
    }
    return total;
  }

  private static void check(float[] sum, float expected) {
    for (int i = sum.length - 1; i >= 0; i -= 1021) {
      if (sum[i] != expected) {
        throw new IllegalStateException("element " + i + " is " + sum[i] + ", not " + expected);
      }
    }
  }
}
