package org.narrowcast.spark;

import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Device;

/**
 * Runs a Spark stage's tasks as the ranks of one communicator, and sums large arrays.
 *
 * <pre>{@code
 * JavaRDD<float[]> models = SparkCollectives.mapPartitions(examples, (world, rows) -> {
 *   for (int step = 0; step < steps; step++) {
 *     ...
 *     world.allReduce(gradient, Reduction.avg());
 *   }
 *   return List.of(weights).iterator();
 * });
 * }</pre>
 *
 * <p>{@link #on(JavaRDD)} gives the same methods with their options, in a form that suits Scala.
 */
public final class SparkCollectives {
  private SparkCollectives() {}

  /** Returns an RDD's partitions, to sum them or to run them as ranks. */
  public static <T> Partitions<T> on(JavaRDD<T> rdd) {
    return Partitions.of(rdd);
  }

  /** Returns the partitions of one of Scala's RDDs. */
  public static <T> Partitions<T> on(RDD<T> rdd) {
    return Partitions.of(rdd.toJavaRDD());
  }

  /**
   * Returns a dataset's partitions. Adaptive execution may merge small ones, so give ranks their
   * number with {@link Partitions#ranks}.
   */
  public static <T> Partitions<T> on(Dataset<T> dataset) {
    return Partitions.of(dataset);
  }

  /** Does {@link Partitions#mapPartitions(RankFunction)} with a rank for each partition. */
  public static <T, R> JavaRDD<R> mapPartitions(JavaRDD<T> rdd, RankFunction<T, R> function) {
    return on(rdd).mapPartitions(function);
  }

  /**
   * Does {@link Partitions#mapPartitions(RankFunction, Encoder)} with a rank for each partition.
   */
  public static <T, R> Dataset<R> mapPartitions(
      Dataset<T> dataset, RankFunction<T, R> function, Encoder<R> encoder) {
    return on(dataset).mapPartitions(function, encoder);
  }

  /** Does {@link Partitions#sumFloats} on an RDD. */
  public static <T> float[] sumFloats(JavaRDD<T> rdd, int length, RowAdder<float[], T> adder) {
    return on(rdd).sumFloats(length, adder);
  }

  /** Does {@link Partitions#sumDoubles} on an RDD. */
  public static <T> double[] sumDoubles(JavaRDD<T> rdd, int length, RowAdder<double[], T> adder) {
    return on(rdd).sumDoubles(length, adder);
  }

  /**
   * Returns the GPU that Spark assigned to the running task (the first, if several), or the CPU if
   * it assigned none.
   *
   * @throws IllegalStateException outside a task, or if the address does not lead to a CUDA index
   */
  public static Device device() {
    TaskContext task = TaskContext.get();
    if (task == null) {
      throw new IllegalStateException("only a Spark task has a device; call this inside one");
    }
    ResourceInformation gpus = task.resourcesJMap().get("gpu");
    if (gpus == null || gpus.addresses().length == 0) {
      return Device.CPU;
    }
    return gpuAt(gpus.addresses()[0], System.getenv("CUDA_VISIBLE_DEVICES"));
  }

  /** Discovery scripts name GPUs as nvidia-smi does, but CUDA counts only the visible ones. */
  static Device gpuAt(String address, @Nullable String visibleDevices) {
    if (visibleDevices != null) {
      int position = List.of(visibleDevices.strip().split("\\s*,\\s*", -1)).indexOf(address);
      if (position >= 0) {
        return Device.cuda(position);
      }
    }
    if (!address.matches("\\d{1,9}")) {
      throw new IllegalStateException(
          "Spark assigned the GPU \"%s\", which is neither an index nor in CUDA_VISIBLE_DEVICES (%s)"
              .formatted(address, visibleDevices == null ? "not set" : visibleDevices));
    }
    return Device.cuda(Integer.parseInt(address));
  }
}
