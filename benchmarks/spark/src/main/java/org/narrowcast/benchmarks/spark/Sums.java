package org.narrowcast.benchmarks.spark;

import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.narrowcast.spark.SparkCollectives;

/**
 * Times whole jobs that bring a sum to the driver. Each partition has one row, which adds an array
 * of normally distributed numbers. Ways take turns, and every result is checked.
 */
final class Sums {
  private static final float[] SAMPLE = sample();

  private Sums() {}

  static void run(JavaSparkContext spark) throws Exception {
    // The jobs of many tasks go first, since they warm Spark up.
    measure(spark, 200, 10, 6);
    measure(spark, 200, 20, 6);
    measure(spark, 2, 10, 120);
    measure(spark, 2, 20, 60);
    measure(spark, 2, 24, 30);
  }

  static float[] merge(float[] total, float[] more) {
    if (total.length == 0) {
      return more;
    }
    for (int i = 0; i < more.length; i++) {
      total[i] += more[i];
    }
    return total;
  }

  private static void measure(JavaSparkContext spark, int partitions, int power, int jobs)
      throws Exception {
    int length = 1 << power;
    JavaRDD<Integer> rows =
        spark.parallelize(IntStream.range(0, partitions).boxed().toList(), partitions);
    Timings timings = new Timings();
    for (int job = 0; job < jobs; job++) {
      // The zero travels with each job, so a careful user passes an empty array.
      timings.time(
          "tree",
          () ->
              check(
                  rows.treeAggregate(
                      new float[0],
                      (total, row) -> add(total.length == 0 ? new float[length] : total, row),
                      Sums::merge),
                  partitions));
      timings.time(
          "sum", () -> check(SparkCollectives.sumFloats(rows, length, Sums::add), partitions));
      timings.time("empty", () -> rows.foreach(row -> {}));
    }
    timings.print(partitions + " " + length);
  }

  private static float[] add(float[] total, int row) {
    for (int at = 0; at < total.length; at += SAMPLE.length / 2) {
      int count = Math.min(SAMPLE.length / 2, total.length - at);
      System.arraycopy(SAMPLE, row, total, at, count); // The total is all zeros so far.
    }
    return total;
  }

  private static void check(float[] sum, int partitions) {
    for (int i = sum.length - 1; i >= 0; i -= 10_007) {
      int first = i % (SAMPLE.length / 2);
      double expected =
          IntStream.range(0, partitions).mapToDouble(row -> SAMPLE[first + row]).sum();
      if (!(Math.abs(sum[i] - expected) < 1e-3)) {
        throw new IllegalStateException("element " + i + " is " + sum[i] + ", not " + expected);
      }
    }
  }

  /**
   * Longer than the window of Spark's compression, which finds nothing in real gradients either.
   */
  private static float[] sample() {
    Random random = new Random(1);
    float[] values = new float[1 << 17];
    for (int i = 0; i < values.length; i++) {
      values[i] = (float) random.nextGaussian();
    }
    return values;
  }
}
