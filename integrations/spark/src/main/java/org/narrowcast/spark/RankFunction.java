package org.narrowcast.spark;

import java.io.Serializable;
import java.util.Iterator;
import org.narrowcast.collective.Communicator;

/**
 * What each task of {@link SparkCollectives#mapPartitions} does. After a failure it runs again on
 * every rank, from the start.
 *
 * @param <T> the rows that come in
 * @param <R> the rows that go out
 */
@FunctionalInterface
public interface RankFunction<T, R> extends Serializable {
  /**
   * Turns one partition into another.
   *
   * @param communicator whose rank is the partition's index. It is closed when the task ends, so
   *     the returned iterator may still use it.
   */
  Iterator<R> call(Communicator communicator, Iterator<T> rows) throws Exception;
}
