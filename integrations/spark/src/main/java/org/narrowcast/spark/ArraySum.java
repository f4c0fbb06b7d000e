package org.narrowcast.spark;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.util.BitSet;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.DeterministicLevel;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * Sums rows into an array on the driver, with one ordinary task for each partition. Each adds its
 * rows to zeros, and the result is the true sum of those totals, rounded once. Nothing rounds on
 * the way, so the totals may take whichever of three routes is quickest:
 *
 * <ul>
 *   <li>small ones come back as the tasks' results;
 *   <li>on a few executors, each adds up its tasks' totals, and the driver fetches those sums;
 *   <li>on many, or for what a lost executor held, a shuffle adds them up range by range.
 * </ul>
 */
record ArraySum<A, T>(Pieces<A> pieces, RowAdder<A, T> adder) implements Serializable {
  /** Up to this many bytes in all, tasks' results cost less than any further round trip. */
  private static final long SMALL_BYTES = 1 << 20;

  ArraySum {
    requireNonNull(adder, "adder");
  }

  A of(JavaRDD<T> rows) {
    int partitions = rows.getNumPartitions();
    PartialSum<A> onDriver = new PartialSum<>(pieces);
    try (SumResult<A> result = new SumResult<>(pieces, onDriver)) {
      if (isSmall(partitions) || !canRepeatSome(rows) || hasManyExecutors(rows)) {
        addThroughSpark(rows, onDriver);
        IntStream.range(0, pieces.chunks()).forEach(chunk -> result.finish(chunk, List.of()));
      } else {
        addOnExecutors(rows, onDriver, result);
      }
      return result.array;
    }
  }

  private void addOnExecutors(JavaRDD<T> rows, PartialSum<A> onDriver, SumResult<A> result) {
    SparkConf conf = rows.context().getConf();
    try (var sums = new ExecutorSums<>(conf, pieces, rows.getNumPartitions(), onDriver)) {
      String name = sums.name;
      rows.foreachPartition(partition -> addOnExecutor(name, partition));
      sums.seal();
      do {
        BitSet missing = sums.missing();
        if (!missing.isEmpty()) {
          addThroughSpark(Stages.only(missing, rows), onDriver);
        }
      } while (!sums.finish(result));
    }
  }

  private boolean isSmall(int partitions) {
    return partitions * pieces.bytes() <= SMALL_BYTES;
  }

  /**
   * Returns whether a later job can make up for some partitions. It cannot in a barrier stage, nor
   * where it may deal the rows to other partitions, as a {@code repartition} after a shuffle does.
   */
  private static boolean canRepeatSome(JavaRDD<?> rows) {
    return !rows.rdd().isBarrier()
        && !rows.rdd().outputDeterministicLevel().equals(DeterministicLevel.INDETERMINATE());
  }

  /**
   * The driver fetches about two terms from each executor. A tree of two levels has about twice the
   * root of the partitions on its longest path, and a stage more.
   */
  private static boolean hasManyExecutors(JavaRDD<?> rows) {
    int partitions = rows.getNumPartitions();
    int executors = rows.context().statusTracker().getExecutorInfos().length - 1;
    return Math.min(partitions, 2 * executors) > 2 * Math.sqrt(partitions) + 4;
  }

  /** Returns null for no rows. */
  private @Nullable A totalOf(Iterator<T> rows) throws Exception {
    if (!rows.hasNext()) {
      return null;
    }
    A total = pieces.arrays().zeros(pieces.length());
    while (rows.hasNext()) {
      adder.add(total, rows.next());
    }
    return total;
  }

  private void addOnExecutor(String name, Iterator<T> rows) throws Exception {
    TaskContext task = TaskContext.get();
    ExecutorSum<A> sum = ExecutorSum.enter(name, pieces);
    try {
      A total = totalOf(rows);
      // If another attempt has won, this one would spoil its executor's sum for the driver.
      task.killTaskIfInterrupted();
      sum.add(task.partitionId(), total);
    } finally {
      sum.leave();
    }
  }

  /** Adds the partitions by Spark's own means, which count each once. */
  private void addThroughSpark(JavaRDD<T> rows, PartialSum<A> onDriver) {
    int partitions = rows.getNumPartitions();
    JavaRDD<byte[]> terms = rows.mapPartitions(this::piecesOf);
    if (!isSmall(partitions)) {
      int reducers = (int) Math.ceil(Math.sqrt(partitions));
      // With fewer chunks than reducers, several share the work on each.
      int sharers = Math.max(1, reducers / pieces.chunks());
      terms =
          terms
              .mapToPair(
                  piece ->
                      new Tuple2<>(
                          Pieces.chunkOf(piece) * sharers + TaskContext.getPartitionId() % sharers,
                          piece))
              .partitionBy(new HashPartitioner(reducers))
              .values()
              .mapPartitions(this::merge);
    }
    terms.collect().forEach(onDriver.adder()::addPiece);
  }

  private Iterator<byte[]> piecesOf(Iterator<T> rows) throws Exception {
    A total = totalOf(rows);
    return total == null
        ? Collections.emptyIterator()
        : IntStream.range(0, pieces.chunks()).mapToObj(i -> pieces.ofTotal(total, i)).iterator();
  }

  private Iterator<byte[]> merge(Iterator<byte[]> terms) {
    PartialSum<A> sum = new PartialSum<>(pieces);
    terms.forEachRemaining(sum.adder()::addPiece);
    return sum.piecesOf(0, pieces.chunks()).iterator();
  }
}
