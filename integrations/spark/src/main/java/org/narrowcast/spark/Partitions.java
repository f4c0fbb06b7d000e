package org.narrowcast.spark;

import static java.util.Objects.requireNonNull;

import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Quantization;

/**
 * The partitions of an RDD or a dataset, ready to be summed or to run as ranks. Since the rows'
 * type is known beforehand, Scala needs no type annotation in a lambda:
 *
 * <pre>{@code
 * SparkCollectives.on(examples).sumFloats(size, (total, example) => total(example.index) += 1)
 * }</pre>
 *
 * <p>Instances are immutable.
 *
 * @param <T> the rows
 */
public final class Partitions<T> {
  /** Gives the rows in so many partitions, or with 0 in their own. */
  private final IntFunction<JavaRDD<T>> rows;

  private final Supplier<SparkSession> session;
  private final int ranks;
  private final @Nullable Quantization wire;

  private Partitions(
      IntFunction<JavaRDD<T>> rows,
      Supplier<SparkSession> session,
      int ranks,
      @Nullable Quantization wire) {
    this.rows = rows;
    this.session = session;
    this.ranks = ranks;
    this.wire = wire;
  }

  static <T> Partitions<T> of(JavaRDD<T> rdd) {
    requireNonNull(rdd, "rdd");
    return new Partitions<>(
        count -> count == 0 || count == rdd.getNumPartitions() ? rdd : rdd.repartition(count),
        SparkSession::active,
        0,
        null);
  }

  static <T> Partitions<T> of(Dataset<T> dataset) {
    return new Partitions<>(
        count -> (count == 0 ? dataset : dataset.repartition(count)).javaRDD(),
        dataset::sparkSession,
        0,
        null);
  }

  /**
   * Returns a copy whose {@link #mapPartitions(RankFunction)} has this many ranks, to which a
   * shuffle deals the rows evenly. By default each partition is a rank. Sums ignore it.
   */
  public Partitions<T> ranks(int count) {
    if (count < 1) {
      throw new IllegalArgumentException("there must be at least one rank, not " + count);
    }
    return new Partitions<>(rows, session, count, wire);
  }

  /**
   * Returns a copy whose sums quantize each partition's total in this scheme, such as {@code bf16}
   * or {@code int8/128}, so that fewer bytes travel. Ranks name their wire in each call instead.
   */
  public Partitions<T> wire(Quantization scheme) {
    return new Partitions<>(rows, session, ranks, requireNonNull(scheme, "scheme"));
  }

  /**
   * Sums the rows into one array on the driver, in place of {@code treeAggregate(new float[length],
   * seqOp, elementwiseSum)} and wherever that works. Each partition adds its rows to zeros. The
   * result is the true sum of those totals, rounded once, so it does not depend on where, in what
   * order or how often tasks run.
   */
  public float[] sumFloats(int length, RowAdder<float[], T> adder) {
    return sum(new NumberArrays.Floats(), length, adder);
  }

  /** Does {@link #sumFloats} in doubles. */
  public double[] sumDoubles(int length, RowAdder<double[], T> adder) {
    return sum(new NumberArrays.Doubles(), length, adder);
  }

  /**
   * Maps each partition with a communicator that joins them all. It is lazy, like any
   * transformation, so cache a result that is used twice. Partition i of the result holds what rank
   * i returned, in order; those rows pass through a shuffle, so Spark must be able to serialize
   * them.
   *
   * <p>The stage is a barrier stage, so Spark's rules for those apply: no dynamic allocation, and
   * no {@code union} or {@code coalesce} since the last shuffle. If a task fails or an executor is
   * lost, all ranks start again, up to {@code spark.stage.maxConsecutiveAttempts} times in all; the
   * job fails if lost slots do not come back. Cancelling the job aborts the communicator and
   * interrupts the tasks.
   *
   * @throws IllegalStateException if the cluster cannot run all the ranks at once
   */
  public <R> JavaRDD<R> mapPartitions(RankFunction<T, R> function) {
    return Stages.throughShuffle(asRanks(function));
  }

  /** Does {@link #mapPartitions(RankFunction)} into a dataset, whose rows need only an encoder. */
  public <R> Dataset<R> mapPartitions(RankFunction<T, R> function, Encoder<R> encoder) {
    SparkSession spark = session.get();
    // The results cross the shuffle as rows, since what has an encoder need not be serializable.
    var results = spark.createDataset(asRanks(function).rdd(), encoder).toDF();
    return spark
        .createDataFrame(Stages.throughShuffle(results.javaRDD()), results.schema())
        .as(encoder);
  }

  private <A> A sum(NumberArrays<A> arrays, int length, RowAdder<A, T> adder) {
    return new ArraySum<>(new Pieces<>(arrays, length, wire), adder).of(rows.apply(0));
  }

  private <R> JavaRDD<R> asRanks(RankFunction<T, R> function) {
    requireNonNull(function, "function");
    return RankStage.of(rows.apply(ranks))
        .mapPartitions(mine -> function.call(TaskRank.joinStage(), mine));
  }
}
