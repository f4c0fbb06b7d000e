package org.narrowcast.internal;

import static java.lang.invoke.MethodType.methodType;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import org.jspecify.annotations.Nullable;

/**
 * Moves native waits off virtual threads. A virtual thread keeps its carrier while it is in native
 * code, so ranks that waited there would leave no carrier for the ranks that they wait for.
 */
public final class VirtualThreads {
  private static final int IDLE_SECONDS = 1;
  private static final @Nullable MethodHandle IS_VIRTUAL = findIsVirtual();
  private static final Executor PLATFORM_THREADS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          IDLE_SECONDS,
          SECONDS,
          new SynchronousQueue<>(),
          task -> {
            Thread thread = new Thread(task, "narrowcast-wait");
            thread.setDaemon(true);
            return thread;
          });

  private VirtualThreads() {}

  /** Returns whether the calling thread is virtual. */
  public static boolean isCurrent() {
    try {
      return IS_VIRTUAL != null && (boolean) IS_VIRTUAL.invokeExact(Thread.currentThread());
    } catch (RuntimeException | Error e) {
      throw e;
    } catch (Throwable e) {
      throw new LinkageError("Thread.isVirtual", e);
    }
  }

  /**
   * Runs {@code action} to its end on a platform thread, which is the caller's own if that is one.
   * The action sees the caller's interrupts, and the caller gets what the action throws.
   */
  public static void runOnPlatform(Runnable action) {
    if (!isCurrent()) {
      action.run();
      return;
    }
    Task task = new Task(action);
    PLATFORM_THREADS.execute(task);
    task.await();
  }

  private static @Nullable MethodHandle findIsVirtual() {
    try {
      return MethodHandles.publicLookup()
          .findVirtual(Thread.class, "isVirtual", methodType(boolean.class));
    } catch (ReflectiveOperationException e) {
      return null; // This JDK has no virtual threads.
    }
  }

  private static final class Task implements Runnable {
    private final Runnable action;
    private final CountDownLatch done = new CountDownLatch(1);
    private @Nullable Throwable failure;
    // Guarded by this, so that an interrupt never reaches the runner's next task.
    private @Nullable Thread runner;
    private boolean isInterrupted;

    Task(Runnable action) {
      this.action = action;
    }

    @Override
    public void run() {
      setRunner(Thread.currentThread());
      try {
        action.run();
      } catch (RuntimeException | Error e) {
        failure = e;
      } finally {
        setRunner(null);
        done.countDown();
      }
    }

    /** An interrupt cannot end this wait, since the action still uses the caller's memory. */
    void await() {
      while (done.getCount() != 0) {
        try {
          done.await();
        } catch (InterruptedException e) {
          interrupt();
        }
      }
      if (isInterrupted) {
        Thread.currentThread().interrupt();
      }
      if (failure instanceof RuntimeException exception) {
        exception.fillInStackTrace(); // The caller's frames say where the call was made.
        throw exception;
      }
      if (failure instanceof Error error) {
        throw error;
      }
    }

    private synchronized void setRunner(@Nullable Thread thread) {
      runner = thread;
      if (isInterrupted && thread != null) {
        thread.interrupt();
      }
    }

    private synchronized void interrupt() {
      isInterrupted = true;
      if (runner != null) {
        runner.interrupt();
      }
    }
  }
}
