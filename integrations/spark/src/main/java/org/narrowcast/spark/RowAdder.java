package org.narrowcast.spark;

import java.io.Serializable;

/**
 * Adds one row to a running total, as the {@code seqOp} of {@code treeAggregate} does.
 *
 * @param <A> {@code float[]} or {@code double[]}
 * @param <T> the rows
 */
@FunctionalInterface
public interface RowAdder<A, T> extends Serializable {
  /** Adds what {@code row} contributes to {@code total}, in place. */
  void add(A total, T row) throws Exception;
}
