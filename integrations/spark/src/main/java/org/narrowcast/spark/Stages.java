package org.narrowcast.spark;

import java.io.Serializable;
import java.util.BitSet;
import org.apache.spark.HashPartitioner;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.runtime.AbstractFunction1;

/** Shapes Spark's stages, with only those Scala types that 2.12 and 2.13 link alike. */
final class Stages {
  private Stages() {}

  /** Returns the same rows, in a stage whose tasks all start together. */
  static <T> JavaRDD<T> barrier(JavaRDD<T> rdd) {
    return rdd.wrapRDD(
        rdd.rdd().barrier().mapPartitions(new Identity<Iterator<T>>(), true, rdd.classTag()));
  }

  /**
   * Returns the same partitions, in a new stage. Spark retries a barrier stage only if it feeds a
   * shuffle, and allows {@code first} and {@code take} only beyond it.
   */
  static <T> JavaRDD<T> throughShuffle(JavaRDD<T> rdd) {
    return rdd.mapToPair(row -> new Tuple2<>(TaskContext.getPartitionId(), row))
        .partitionBy(new HashPartitioner(rdd.getNumPartitions()))
        .values();
  }

  /**
   * Returns an RDD in which the other partitions are empty, and are not computed. Pruning them
   * would change the rest's {@link TaskContext#partitionId}, on which the rows may depend.
   */
  static <T> JavaRDD<T> only(BitSet partitions, JavaRDD<T> rdd) {
    return rdd.wrapRDD(new Only<>(partitions, rdd));
  }

  private static final class Only<T> extends RDD<T> {
    private static final long serialVersionUID = 1;

    private final BitSet wanted;
    private final RDD<T> rows;

    Only(BitSet wanted, JavaRDD<T> rows) {
      super(rows.rdd(), rows.classTag());
      this.wanted = wanted;
      this.rows = rows.rdd();
    }

    @Override
    public Partition[] getPartitions() {
      return rows.partitions();
    }

    @Override
    public Iterator<T> compute(Partition partition, TaskContext task) {
      return wanted.get(partition.index())
          ? rows.iterator(partition, task)
          : Sequences.emptyIterator();
    }
  }

  private static final class Identity<T> extends AbstractFunction1<T, T> implements Serializable {
    private static final long serialVersionUID = 1;

    @Override
    public T apply(T value) {
      return value;
    }
  }
}
