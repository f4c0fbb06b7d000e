package org.narrowcast.spark;

import org.apache.spark.BarrierTaskContext;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.apache.spark.util.TaskFailureListener;
import org.jspecify.annotations.Nullable;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** Ties a communicator to the running task: each ends when the other does, however that happens. */
final class TaskRank implements TaskCompletionListener, TaskFailureListener {
  private static final long POLL_MILLIS = 50;

  private final TaskContext task = TaskContext.get();
  private final Thread taskThread = Thread.currentThread();
  private volatile @Nullable Communicator world;
  // Guarded by this object's monitor, so that no interrupt reaches the thread's next task.
  private boolean ended;

  private TaskRank() {}

  /** Joins the other tasks of this attempt at a barrier stage, at a rendezvous of its own. */
  static Communicator joinStage() {
    BarrierTaskContext stage = BarrierTaskContext.get();
    int rank = stage.partitionId();
    Host host = Host.current();
    try (Rendezvous hosted = rank == 0 ? host.listen() : null) {
      String[] offers = stage.allGather(hosted == null ? "" : hosted.toString());
      return join(host.rank(Rendezvous.parse(offers[0]), rank, offers.length));
    }
  }

  /** Opens a communicator that is closed when the task ends. */
  private static Communicator join(Communicator.Builder builder) {
    TaskRank rank = new TaskRank();
    rank.task.addTaskFailureListener(rank);
    rank.task.addTaskCompletionListener(rank);
    Daemons.start("narrowcast-task-" + rank.task.taskAttemptId(), rank::watch);
    Communicator opened = builder.open();
    rank.world = opened;
    return opened;
  }

  /** Spark reports whichever task fails first, so every rank's exception must name the cause. */
  @Override
  public void onTaskFailure(TaskContext context, Throwable error) {
    abort("its task threw " + error);
  }

  @Override
  public void onTaskCompletion(TaskContext context) {
    synchronized (this) {
      ended = true;
      notifyAll();
    }
    Communicator opened = world;
    if (opened != null) {
      opened.close();
    }
  }

  /** Spark kills a task by setting a flag, which a rank that waits for its peers never reads. */
  private synchronized void watch() {
    try {
      while (!ended && !task.isInterrupted()) {
        wait(POLL_MILLIS);
      }
    } catch (InterruptedException e) {
      return;
    }
    if (!ended) {
      abort("Spark killed its task");
      // This also ends a join, a call on a split communicator, and the task's own waiting.
      taskThread.interrupt();
    }
  }

  private void abort(String reason) {
    Communicator opened = world;
    if (opened != null) {
      opened.abort(reason);
    }
  }
}
