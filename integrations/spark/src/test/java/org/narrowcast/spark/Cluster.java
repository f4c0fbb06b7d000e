package org.narrowcast.spark;

import java.nio.file.Path;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** Two executor JVMs of one slot each, which all the tests share, since they are slow to start. */
final class Cluster {
  static final SparkSession SESSION = start();
  static final JavaSparkContext CONTEXT = JavaSparkContext.fromSparkContext(SESSION.sparkContext());

  private Cluster() {}

  /** Returns 0 up to {@code count}, in consecutive runs. */
  static JavaRDD<Integer> numbers(int count, int partitions) {
    return CONTEXT.parallelize(IntStream.range(0, count).boxed().toList(), partitions);
  }

  private static SparkSession start() {
    return SparkSession.builder()
        .master("local-cluster[2,1,1024]")
        .appName("tests")
        .config("spark.executor.extraClassPath", System.getProperty("java.class.path"))
        .config("spark.executor.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .config(
            "spark.worker.resource.gpu.discoveryScript",
            Path.of("src/test/resources/one-gpu.sh").toAbsolutePath().toString())
        .config("spark.worker.resource.gpu.amount", "1")
        .config("spark.executor.resource.gpu.amount", "1")
        .config("spark.task.resource.gpu.amount", "1")
        .config("spark.stage.maxConsecutiveAttempts", "3")
        .config("spark.scheduler.maxRegisteredResourcesWaitingTime", "120s")
        .config("spark.sql.extensions", Extensions.class.getName())
        .config("spark.locality.wait", "0")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.warehouse.dir", Path.of("target/warehouse").toUri().toString())
        .getOrCreate();
  }
}
