package org.narrowcast.spark;

import java.util.OptionalInt;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;

/** How many tasks can run at once. Spark's own check of that takes ten minutes to give up. */
final class Slots {
  private static final Pattern LOCAL_CLUSTER =
      Pattern.compile("local-cluster\\[\\s*(\\d+)\\s*,\\s*(\\d+).*");
  private static final long POLL_MILLIS = 50;

  private Slots() {}

  /** Throws unless so many of an RDD's tasks can run at once. It waits for expected executors. */
  static void require(RDD<?> rdd, int needed) {
    long deadline = lastChance(rdd.context(), needed);
    while (available(rdd) < needed) {
      if (System.currentTimeMillis() >= deadline) {
        throw new IllegalStateException(tooFew(needed, available(rdd)));
      }
      pause();
    }
  }

  static int available(RDD<?> rdd) {
    SparkContext spark = rdd.context();
    return spark.maxNumConcurrentTasks(
        rdd.getResourceProfile() == null
            ? spark.resourceProfileManager().defaultResourceProfile()
            : rdd.getResourceProfile());
  }

  /** Returns how long to wait for executors that start, or that replace lost ones. */
  static long patienceMillis(SparkContext spark) {
    return spark.getConf().getTimeAsMs("spark.scheduler.maxRegisteredResourcesWaitingTime", "30s");
  }

  static String tooFew(int needed, int slots) {
    return ("too few slots: %d tasks must run at once, but the cluster has slots for %d."
            + " Ask for no more ranks than that, or add executors or cores.")
        .formatted(needed, slots);
  }

  private static long lastChance(SparkContext spark, int needed) {
    if (spark.isLocal()) {
      return 0;
    }
    SparkConf conf = spark.getConf();
    long patience = patienceMillis(spark);
    OptionalInt cores = requestedCores(conf);
    if (cores.isEmpty()) {
      return spark.startTime() + patience;
    }
    boolean expected = cores.getAsInt() / conf.getDouble("spark.task.cpus", 1) >= needed;
    return expected ? System.currentTimeMillis() + patience : 0;
  }

  /** Returns the cores that the application asked for, if it said. */
  static OptionalInt requestedCores(SparkConf conf) {
    Matcher cluster = LOCAL_CLUSTER.matcher(conf.get("spark.master"));
    if (cluster.matches()) {
      return OptionalInt.of(
          Integer.parseInt(cluster.group(1)) * Integer.parseInt(cluster.group(2)));
    }
    if (conf.get("spark.master").startsWith("spark://")) {
      int cores = conf.getInt("spark.cores.max", 0);
      return cores > 0 ? OptionalInt.of(cores) : OptionalInt.empty();
    }
    int executors = conf.getInt("spark.executor.instances", 0);
    return executors > 0
        ? OptionalInt.of(executors * conf.getInt("spark.executor.cores", 1))
        : OptionalInt.empty();
  }

  private static void pause() {
    try {
      Thread.sleep(POLL_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException("interrupted while waiting for executors", e);
    }
  }
}
