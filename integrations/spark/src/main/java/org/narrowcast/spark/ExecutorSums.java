package org.narrowcast.spark;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpointRef;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import scala.concurrent.Future;

/**
 * The driver's view of the {@link ExecutorSum}s of one sum. It counts an executor's sum whole or
 * not at all, and only if no partition in it is counted already. So whatever tasks were repeated,
 * and whatever executors are lost, the caller has only to add the partitions that are {@link
 * #missing}.
 */
final class ExecutorSums<A> implements AutoCloseable {
  /** So many chunks make a message, and so many messages are on their way at once. */
  private static final int CHUNKS_IN_A_MESSAGE = 16;

  private static final int MESSAGES_IN_FLIGHT = 6;

  private record Remote(String executor, RpcEndpointRef address) {}

  final String name = "narrowcast-sum-" + UUID.randomUUID();

  private final Pieces<A> pieces;
  private final PartialSum<A> onDriver;
  private final BitSet missing = new BitSet();
  private final List<Remote> registered = new CopyOnWriteArrayList<>();
  private final Map<Remote, BitSet> counted = new LinkedHashMap<>();
  private final Endpoint endpoint;
  private final CountDownLatch tasksEnded = new CountDownLatch(1);
  private final CompletableFuture<@Nullable Void> rescue;

  ExecutorSums(SparkConf conf, Pieces<A> pieces, int partitions, PartialSum<A> onDriver) {
    this.pieces = pieces;
    this.onDriver = onDriver;
    missing.set(0, partitions);
    endpoint = new Endpoint(name, this::register);
    long idleMillis =
        1000 * conf.getTimeAsSeconds("spark.dynamicAllocation.executorIdleTimeout", "60s");
    rescue =
        conf.getBoolean("spark.dynamicAllocation.enabled", false)
            ? CompletableFuture.runAsync(
                () -> rescueIdleSums(Math.max(idleMillis / 4, 100)),
                work -> Daemons.start(name, work))
            : CompletableFuture.completedFuture(null);
  }

  /** Learns what the executors hold, once every partition's task has succeeded. */
  void seal() {
    endRegistration();
    rescue.join();
    Map<Remote, Future<Object>> answers = new LinkedHashMap<>();
    for (Remote remote : registered) {
      if (isAlive(remote)) {
        answers.put(remote, Endpoint.ask(remote.address(), ExecutorSum.SEAL));
      }
    }
    answers.forEach(
        (remote, answer) -> {
          if (awaitUnlessLost(answer) instanceof BitSet held && count(held)) {
            counted.put(remote, held);
          }
        });
  }

  /** Returns the partitions that nothing holds. The caller adds them to the driver's sum. */
  BitSet missing() {
    BitSet taken = (BitSet) missing.clone();
    missing.clear();
    return taken;
  }

  /** Writes the whole sum. Returns false if an executor was lost, and so partitions are missing. */
  boolean finish(SumResult<A> result) {
    List<Remote> remotes = List.copyOf(counted.keySet());
    boolean isDone =
        DirectFetch.isWorthTrying(pieces, remotes.size())
            && DirectFetch.fetch(remotes.stream().map(Remote::address).toList(), pieces, result);
    return isDone || fetchByAsking(remotes, result);
  }

  private boolean fetchByAsking(List<Remote> remotes, SumResult<A> result) {
    Deque<Future<Object>> answers = new ArrayDeque<>();
    int asked = 0;
    for (int first = 0; first < pieces.chunks(); first += CHUNKS_IN_A_MESSAGE) {
      while (asked < pieces.chunks() && (asked <= first || answers.size() < MESSAGES_IN_FLIGHT)) {
        for (Remote remote : remotes) {
          answers.add(askForChunks(remote, asked));
        }
        asked += CHUNKS_IN_A_MESSAGE;
      }
      List<byte[]> fetched = new ArrayList<>();
      for (Remote remote : remotes) {
        if (!(awaitUnlessLost(answers.remove()) instanceof byte[][] theirs)) {
          missing.or(counted.remove(remote));
          return false;
        }
        Collections.addAll(fetched, theirs);
      }
      for (int chunk = first; chunk < endOfMessage(first); chunk++) {
        List<ByteBuffer> terms = new ArrayList<>();
        for (byte[] piece : fetched) {
          if (Pieces.chunkOf(piece) == chunk) {
            terms.add(Pieces.littleEndian(piece));
          }
        }
        result.finish(chunk, terms);
      }
    }
    return true;
  }

  @Override
  public void close() {
    endRegistration();
    endpoint.close();
    registered.forEach(this::release);
  }

  private synchronized Object register(Object introduction) {
    Object[] parts = (Object[]) introduction;
    return tasksEnded.getCount() > 0
        && registered.add(new Remote((String) parts[0], (RpcEndpointRef) parts[1]));
  }

  private synchronized void endRegistration() {
    tasksEnded.countDown();
  }

  private boolean count(BitSet held) {
    BitSet twice = (BitSet) held.clone();
    twice.andNot(missing);
    if (held.isEmpty() || !twice.isEmpty()) {
      return false;
    }
    missing.andNot(held);
    return true;
  }

  /**
   * Dynamic allocation ends an executor that idles while others work on, and its partitions would
   * have to be added again. So the driver takes its sum first.
   */
  private void rescueIdleSums(long periodMillis) {
    while (!Daemons.await(tasksEnded, periodMillis)) {
      for (Remote remote : List.copyOf(registered)) {
        if (isAlive(remote)
            && awaitUnlessLost(Endpoint.ask(remote.address(), ExecutorSum.SEAL_IF_IDLE))
                instanceof BitSet held) {
          moveToDriver(remote, held);
          registered.remove(remote);
          release(remote);
        }
      }
    }
  }

  private void moveToDriver(Remote remote, BitSet held) {
    List<byte[]> fetched = new ArrayList<>();
    for (int first = 0; first < pieces.chunks(); first += CHUNKS_IN_A_MESSAGE) {
      if (!(awaitUnlessLost(askForChunks(remote, first)) instanceof byte[][] theirs)) {
        return;
      }
      Collections.addAll(fetched, theirs);
    }
    if (count(held)) {
      fetched.forEach(onDriver.adder()::addPiece);
    }
  }

  private Future<Object> askForChunks(Remote remote, int first) {
    return Endpoint.ask(remote.address(), new int[] {first, endOfMessage(first)});
  }

  private int endOfMessage(int first) {
    return Math.min(first + CHUNKS_IN_A_MESSAGE, pieces.chunks());
  }

  private void release(Remote remote) {
    var unused = Endpoint.ask(remote.address(), ExecutorSum.RELEASE);
  }

  /** A host that Spark has given up may still have an open connection, and would never answer. */
  private static boolean isAlive(Remote remote) {
    return SparkEnv.get()
        .blockManager()
        .master()
        .getExecutorEndpointRef(remote.executor())
        .isDefined();
  }

  private static @Nullable Object awaitUnlessLost(Future<Object> answer) {
    try {
      return Endpoint.await(answer);
    } catch (Exception e) { // Scala declares none of its exceptions.
      if (e instanceof InterruptedException) {
        throw e;
      }
      LoggerFactory.getLogger(ExecutorSums.class)
          .warn("An executor's part of a sum is lost, and will be added again: {}", e.toString());
      return null;
    }
  }
}
