package org.narrowcast.spark;

import java.io.Serializable;
import java.util.BitSet;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.PartitionPruningRDD;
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

  /** Returns some of the partitions. */
  static <T> JavaRDD<T> only(BitSet partitions, JavaRDD<T> rdd) {
    return rdd.wrapRDD(PartitionPruningRDD.create(rdd.rdd(), new IsAmong(partitions)));
  }

  private static final class IsAmong extends AbstractFunction1<Object, Object>
      implements Serializable {
    private static final long serialVersionUID = 1;

    private final BitSet partitions;

    IsAmong(BitSet partitions) {
      this.partitions = partitions;
    }

    @Override
    public Object apply(Object index) {
      return partitions.get((Integer) index);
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
