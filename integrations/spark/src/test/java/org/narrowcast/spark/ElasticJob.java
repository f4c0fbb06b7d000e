package org.narrowcast.spark;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;

/**
 * Sums under dynamic allocation. Partition 0 takes until Spark has taken away the other executor,
 * which has added all the rest, for being idle.
 */
public final class ElasticJob {
  static final int PARTITIONS = 8;

  private ElasticJob() {}

  public static void main(String[] arguments) throws Exception {
    File folder = new File(arguments[0]);
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      spark.sc().addSparkListener(new Removals(folder));
      JavaRDD<Integer> rows =
          spark.parallelize(IntStream.range(0, PARTITIONS).boxed().toList(), PARTITIONS);
      float[] sum =
          SparkCollectives.sumFloats(
              rows,
              1 << 18,
              (total, row) -> {
                total[row]++;
                Files.createTempFile(folder.toPath(), "added-" + row + "-", "");
                if (row == 0) {
                  Signals.await(folder, "removed");
                }
              });
      Files.writeString(
          folder.toPath().resolve("sum"), Arrays.toString(Arrays.copyOf(sum, PARTITIONS)));
    }
  }

  private static final class Removals extends SparkListener {
    private final File folder;

    Removals(File folder) {
      this.folder = folder;
    }

    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
      try {
        Signals.give(folder, "removed");
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
