package org.narrowcast.collective;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** Runs a communicator's calls one at a time and in the order made, asynchronous or not. */
final class CallQueue {
  private static final int IDLE_SECONDS = 10;

  private final ReentrantLock turn = new ReentrantLock();
  private final ThreadPoolExecutor executor;
  private volatile @Nullable Thread worker;
  private volatile CountDownLatch lastSubmitted = new CountDownLatch(0);

  CallQueue(String threadName) {
    executor =
        new ThreadPoolExecutor(
            1,
            1,
            IDLE_SECONDS,
            SECONDS,
            new LinkedBlockingQueue<>(),
            task -> {
              Thread thread = new Thread(task, threadName);
              thread.setDaemon(true);
              return thread;
            });
    executor.allowCoreThreadTimeOut(true);
  }

  /** Waits for the earlier calls. Pair it with {@link #leave}. */
  void enter() throws InterruptedException {
    awaitSubmitted();
    turn.lockInterruptibly();
  }

  void leave() {
    turn.unlock();
  }

  /** Runs {@code calls} on the queue's own thread, after the earlier ones. */
  synchronized CompletableFuture<@Nullable Void> submit(Runnable calls) {
    if (executor.isShutdown()) {
      throw new IllegalStateException("the communicator is closed");
    }
    CompletableFuture<@Nullable Void> future = new CompletableFuture<>();
    CountDownLatch done = new CountDownLatch(1);
    executor.execute(() -> runSubmitted(calls, done, future));
    lastSubmitted = done;
    return future;
  }

  /**
   * Lets the submitted calls finish, and then runs {@code release} with no call in progress. It
   * runs {@code abort} to end a call that it should not wait for.
   */
  void close(Runnable abort, Runnable release) {
    synchronized (this) {
      executor.shutdown();
    }
    try {
      awaitSubmitted();
    } catch (InterruptedException e) {
      abort.run();
      Thread.currentThread().interrupt();
    }
    if (!turn.tryLock()) {
      abort.run();
      turn.lock();
    }
    try {
      release.run();
    } finally {
      turn.unlock();
    }
  }

  private void awaitSubmitted() throws InterruptedException {
    CountDownLatch last = lastSubmitted;
    if (last.getCount() != 0 && Thread.currentThread() != worker && !turn.isHeldByCurrentThread()) {
      last.await();
    }
  }

  private void runSubmitted(
      Runnable calls, CountDownLatch done, CompletableFuture<@Nullable Void> future) {
    worker = Thread.currentThread();
    Throwable failure = null;
    turn.lock();
    try {
      calls.run();
    } catch (RuntimeException | Error e) {
      failure = e;
    } finally {
      turn.unlock();
    }
    // A dependent stage runs inside `complete`, and may wait for a thread that waits for the latch.
    done.countDown();
    if (failure == null) {
      future.complete(null);
    } else {
      future.completeExceptionally(failure);
    }
  }
}
