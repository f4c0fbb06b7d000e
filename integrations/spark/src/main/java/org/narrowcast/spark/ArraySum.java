package org.narrowcast.spark;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/**
 * Sums rows into an array on the driver, which hosts the rendezvous and is the last rank. That
 * spares the second that tasks take to find each other through Spark, and the result is never
 * serialized.
 */
record ArraySum<A, T>(
    DataType type,
    int length,
    Function<Integer, A> newArray,
    Function<A, Tensor> toTensor,
    RowAdder<A, T> adder)
    implements Serializable {

  /** The driver's rank waits through all the earlier stages. The job's end ends that wait. */
  private static final Duration PATIENCE = Duration.ofDays(7);

  ArraySum {
    requireNonNull(adder, "adder");
    if (length < 0) {
      throw new IllegalArgumentException("the length is " + length + ", but cannot be negative");
    }
  }

  /** Returns the sum, which the caller closes. */
  Tensor of(JavaRDD<T> rows) {
    if (rows.getNumPartitions() == 0) {
      return Tensor.zeros(type, Device.CPU, length);
    }
    int attempts = rows.context().getConf().getInt("spark.stage.maxConsecutiveAttempts", 4);
    // Spark's own retry would reuse the rendezvous, and the driver's rank would not be part of it.
    for (int attempt = 1; ; attempt++) {
      try {
        return gather(Stages.barrier(onePartialPerRank(rows)));
      } catch (Exception e) { // Scala does not declare its SparkException.
        if (attempt >= attempts || !isStageFailure(e)) {
          throw e;
        }
      }
    }
  }

  private JavaRDD<A> onePartialPerRank(JavaRDD<T> rows) {
    int slots = Slots.require(rows.rdd(), 1);
    if (rows.getNumPartitions() <= slots) {
      return rows.mapPartitions(this::addUp);
    }
    // A barrier stage cannot coalesce, so the stage before it does.
    return Stages.throughShuffle(rows.coalesce(slots).mapPartitions(this::addUp));
  }

  private Iterator<A> addUp(Iterator<T> rows) throws Exception {
    A total = newArray.call(length);
    while (rows.hasNext()) {
      adder.add(total, rows.next());
    }
    return List.of(total).iterator();
  }

  private Tensor gather(JavaRDD<A> partials) {
    int driver = partials.getNumPartitions();
    Host host = Host.current();
    ExecutorService thread = Executors.newSingleThreadExecutor();
    try (Rendezvous meeting = host.listen()) {
      Communicator.Builder rank = host.rank(meeting, driver, driver + 1).timeout(PATIENCE);
      var total = CompletableFuture.supplyAsync(() -> receive(rank), thread);
      try {
        // On the caller's thread the job keeps its group and its pool.
        partials.foreach(partial -> send(partial, meeting, driver));
      } catch (Exception e) {
        var unused = total.thenAccept(Tensor::close);
        throw e;
      }
      return total.join();
    } finally {
      thread.shutdownNow();
    }
  }

  private void send(A partial, Rendezvous meeting, int driver) throws Exception {
    Communicator.Builder rank =
        Host.current().rank(meeting, TaskContext.getPartitionId(), driver + 1);
    try (Tensor values = toTensor.call(partial)) {
      TaskRank.join(rank).reduce(values, Reduction.sum(), driver);
    }
  }

  private Tensor receive(Communicator.Builder rank) {
    Tensor total = Tensor.zeros(type, Device.CPU, length);
    try (Communicator world = rank.open()) {
      world.reduce(total, Reduction.sum(), world.rank());
      return total;
    } catch (RuntimeException e) {
      total.close();
      throw e;
    }
  }

  /** Only its message tells a failed barrier stage from a job that was cancelled or refused. */
  private static boolean isStageFailure(Exception e) {
    return e instanceof SparkException
        && String.valueOf(e.getMessage()).contains("failed barrier ResultStage");
  }
}
