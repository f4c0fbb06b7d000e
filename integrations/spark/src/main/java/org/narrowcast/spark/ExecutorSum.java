package org.narrowcast.spark;

import java.util.BitSet;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.util.RpcUtils;
import org.jspecify.annotations.Nullable;

/**
 * What the tasks of one sum have added up on this executor, and for which partitions. It answers
 * the driver's {@link ExecutorSums} until that releases it.
 */
final class ExecutorSum<A> {
  /** Ends the adding. The answer is the partitions. */
  static final String SEAL = "seal";

  /** The same if no task has been here since the last such question; otherwise it is false. */
  static final String SEAL_IF_IDLE = "seal if idle";

  static final String RELEASE = "release";

  /** The sums that tasks may still add to, by the name of the driver's endpoint. */
  private static final Map<String, ExecutorSum<?>> OPEN = new ConcurrentHashMap<>();

  private final String name;
  private final Pieces<A> pieces;
  private final PartialSum<A> sum;
  private final Endpoint endpoint;

  /** Tasks add side by side, and sealing waits for them. */
  private final ReadWriteLock adding = new ReentrantReadWriteLock();

  // Guarded by this.
  private final BitSet partitions = new BitSet();
  private int runningTasks;
  private boolean wasUsed;
  private boolean isSealed;
  private boolean isSpoiled;

  private ExecutorSum(String name, Pieces<A> pieces) {
    this.name = name;
    this.pieces = pieces;
    this.sum = new PartialSum<>(pieces);
    this.endpoint = new Endpoint(name + "-" + UUID.randomUUID(), this::answer);
  }

  /** Returns this executor's part of a sum, for a task that then calls {@link #leave}. */
  @SuppressWarnings("unchecked") // A name belongs to one sum.
  static <A> ExecutorSum<A> enter(String name, Pieces<A> pieces) {
    while (true) {
      var open = (ExecutorSum<A>) OPEN.computeIfAbsent(name, unused -> register(name, pieces));
      if (open.tryEnter()) {
        return open;
      }
      OPEN.remove(name, open);
    }
  }

  synchronized void leave() {
    runningTasks--;
    wasUsed = true;
  }

  /** Adds a partition's total, or null for an empty one, unless an earlier attempt has. */
  void add(int partition, @Nullable A total) {
    adding.readLock().lock();
    try {
      if (claim(partition) && total != null) {
        sum.adder().addTotal(total);
      }
    } catch (RuntimeException | Error e) {
      spoil();
      throw e;
    } finally {
      adding.readLock().unlock();
    }
  }

  private static <A> ExecutorSum<A> register(String name, Pieces<A> pieces) {
    SparkEnv spark = SparkEnv.get();
    RpcEndpointRef driver = RpcUtils.makeDriverRef(name, spark.conf(), spark.rpcEnv());
    ExecutorSum<A> created = new ExecutorSum<>(name, pieces);
    boolean isWanted = false;
    try {
      Object[] introduction = {spark.executorId(), created.endpoint.address};
      isWanted = (Boolean) Endpoint.await(Endpoint.ask(driver, introduction));
    } finally {
      if (!isWanted) {
        created.endpoint.close();
      }
    }
    if (!isWanted) {
      throw new IllegalStateException("the sum that this task belongs to has ended");
    }
    return created;
  }

  private synchronized boolean tryEnter() {
    runningTasks++;
    return !isSealed;
  }

  private synchronized boolean claim(int partition) {
    if (isSealed || partitions.get(partition)) {
      return false;
    }
    partitions.set(partition);
    return true;
  }

  /** Part of a total may have been added, so the driver must have none of this. */
  private synchronized void spoil() {
    isSpoiled = true;
  }

  private Object answer(Object question) {
    if (question instanceof int[] chunks) {
      return sum.piecesOf(chunks[0], chunks[1]).toArray(byte[][]::new);
    }
    if (question instanceof Object[] invitation) {
      return DirectFetch.accept(invitation, pieces, sum);
    }
    if (question.equals(SEAL_IF_IDLE) && !sealIfIdle()) {
      return false;
    }
    BitSet held = seal();
    if (question.equals(RELEASE)) {
      endpoint.close();
    }
    return held;
  }

  private synchronized boolean sealIfIdle() {
    isSealed |= runningTasks == 0 && !wasUsed;
    wasUsed = false;
    return isSealed;
  }

  private BitSet seal() {
    BitSet held;
    adding.writeLock().lock();
    try {
      synchronized (this) {
        isSealed = true;
        held = isSpoiled ? new BitSet() : partitions;
      }
    } finally {
      adding.writeLock().unlock();
    }
    OPEN.remove(name, this);
    return held;
  }
}
