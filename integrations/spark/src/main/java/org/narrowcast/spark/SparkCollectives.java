package org.narrowcast.spark;

import static java.util.Objects.requireNonNull;

import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

/**
 * Runs a Spark stage's tasks as the ranks of one communicator.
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
 * <p>The stage is a barrier stage, so Spark's rules for those apply: no dynamic allocation, and no
 * {@code union} or {@code coalesce} since the last shuffle. If a task fails or an executor is lost,
 * all ranks start again, up to {@code spark.stage.maxConsecutiveAttempts} times in all. Cancelling
 * the job aborts the communicator and interrupts the tasks.
 */
public final class SparkCollectives {
  private SparkCollectives() {}

  /**
   * Maps each partition with a communicator that joins them all. It is lazy, like any
   * transformation, so cache a result that is used twice. Partition i of the result holds what rank
   * i returned, in order; those rows pass through a shuffle, so Spark must be able to serialize
   * them.
   *
   * @throws IllegalStateException if the cluster cannot run all the partitions at once
   */
  public static <T, R> JavaRDD<R> mapPartitions(JavaRDD<T> rdd, RankFunction<T, R> function) {
    return Stages.throughShuffle(asRanks(rdd, function));
  }

  /**
   * Does {@link #mapPartitions(JavaRDD, RankFunction)} on a dataset. Adaptive execution may merge
   * small partitions, so fix their number with {@code repartition(n)}.
   */
  public static <T, R> Dataset<R> mapPartitions(
      Dataset<T> dataset, RankFunction<T, R> function, Encoder<R> encoder) {
    SparkSession spark = dataset.sparkSession();
    // The results cross the shuffle as rows, since what has an encoder need not be serializable.
    var rows = spark.createDataset(asRanks(dataset.javaRDD(), function).rdd(), encoder).toDF();
    return spark.createDataFrame(Stages.throughShuffle(rows.javaRDD()), rows.schema()).as(encoder);
  }

  /**
   * Sums the rows into one array on the driver. It stands in for {@code treeAggregate(new
   * float[length], seqOp, elementwiseSum)}, and takes any number of partitions. The driver joins as
   * a rank, so it needs the native library too.
   */
  public static <T> float[] sumFloats(JavaRDD<T> rdd, int length, RowAdder<float[], T> adder) {
    try (Tensor total =
        new ArraySum<>(DataType.FLOAT32, length, float[]::new, Tensor::of, adder).of(rdd)) {
      return total.toFloatArray();
    }
  }

  /** Does {@link #sumFloats} in doubles. */
  public static <T> double[] sumDoubles(JavaRDD<T> rdd, int length, RowAdder<double[], T> adder) {
    try (Tensor total =
        new ArraySum<>(DataType.FLOAT64, length, double[]::new, Tensor::of, adder).of(rdd)) {
      return total.toDoubleArray();
    }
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

  private static <T, R> JavaRDD<R> asRanks(JavaRDD<T> rdd, RankFunction<T, R> function) {
    requireNonNull(function, "function");
    Slots.require(rdd.rdd(), rdd.getNumPartitions());
    return Stages.barrier(rdd).mapPartitions(rows -> function.call(TaskRank.joinStage(), rows));
  }
}
