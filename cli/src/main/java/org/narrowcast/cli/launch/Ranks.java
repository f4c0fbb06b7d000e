package org.narrowcast.cli.launch;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;
import org.narrowcast.cli.os.Processes;
import org.narrowcast.collective.Rendezvous;

/**
 * Starts the ranks of one world as processes on this host, each of which can then call {@code
 * Communicator.fromEnvironment()}. If too many fail, or this process ends before them, they are
 * stopped with all that they have started.
 */
public final class Ranks {
  /** The largest world that the library accepts. */
  public static final int MOST = 4096;

  /** How long ranks get to fail by themselves, with a better message. */
  private static final Duration GRACE = Duration.ofSeconds(2);

  private final List<Process> processes = new CopyOnWriteArrayList<>();
  private final BlockingQueue<Integer> exited = new LinkedBlockingQueue<>();

  /** Its name is this job's own, so that a job within it inherits it too. */
  private final String variable = "NARROWCAST_JOB_" + UUID.randomUUID().toString().replace("-", "");

  private final JobProcesses job;
  private final Watchdog watchdog;
  private boolean isOver;

  private Ranks() throws IOException {
    long startTime = Processes.ownStartTime();
    job = new JobProcesses(variable, startTime);
    watchdog = new Watchdog(variable, startTime);
  }

  /**
   * Runs {@code count} copies of a command, and waits for all. They share this process's stdout and
   * stderr, and rank 0 gets its stdin.
   *
   * @throws IOException if a rank cannot be started, or exits with a status other than 0
   */
  static void run(int count, List<String> command) throws IOException, InterruptedException {
    run(count, command, count, loss -> {});
  }

  /** Lets ranks fail as long as {@code least} have not, and describes each to {@code onLoss}. */
  static void run(int count, List<String> command, int least, Consumer<String> onLoss)
      throws IOException, InterruptedException {
    Ranks ranks = new Ranks();
    Thread onExit = new Thread(ranks::stop, "narrowcast-stop-ranks");
    Runtime.getRuntime().addShutdownHook(onExit);
    try (Rendezvous meeting = Rendezvous.create()) {
      for (int rank = 0; rank < count; rank++) {
        ranks.start(command, rank, count, meeting);
      }
      ranks.await(least, meeting, onLoss);
      ranks.finish();
    } finally {
      ranks.stop();
      removeHook(onExit);
    }
  }

  private synchronized void start(List<String> command, int rank, int size, Rendezvous meeting)
      throws IOException {
    if (isOver) {
      throw new IOException("stopped before rank " + rank + " of " + size + " had started");
    }
    ProcessBuilder builder = Processes.builderOf(command).inheritIO();
    if (rank != 0) {
      builder.redirectInput(Redirect.from(Redirect.DISCARD.file()));
    }
    builder.environment().put("NARROWCAST_RANK", Integer.toString(rank));
    builder.environment().put("NARROWCAST_SIZE", Integer.toString(size));
    builder.environment().put("NARROWCAST_RENDEZVOUS", meeting.address());
    builder.environment().put("NARROWCAST_TOKEN", meeting.token());
    // Tells the ranks of a launcher within this job that the rendezvous is not theirs.
    builder.environment().put("NARROWCAST_RUN", meeting.address());
    builder.environment().put(variable, "1");
    Process process = builder.start();
    watchdog.watch(process);
    job.add(process.toHandle());
    processes.add(process);
    var unused = process.onExit().thenRun(() -> exited.add(rank));
  }

  private void await(int least, Rendezvous meeting, Consumer<String> onLoss)
      throws IOException, InterruptedException {
    int left = processes.size();
    for (int running = processes.size(); running > 0; running--) {
      int rank = exited.take();
      int status = processes.get(rank).exitValue();
      if (status == 0) {
        continue;
      }
      String loss = "rank " + rank + " of " + processes.size() + " exited with status " + status;
      left--;
      if (left < least) {
        awaitExits();
        throw new IOException(
            least == processes.size() ? loss : loss + ", which leaves fewer than " + least);
      }
      // No join can be complete without that rank, so none must wait for it.
      meeting.close();
      onLoss.accept(loss + "; " + left + (left == 1 ? " goes on" : " go on"));
    }
  }

  private void awaitExits() throws InterruptedException {
    long deadline = System.nanoTime() + GRACE.toNanos();
    for (Process process : processes) {
      process.waitFor(deadline - System.nanoTime(), NANOSECONDS);
    }
  }

  /**
   * What a successful job leaves running was meant to stay, and may still be writing its output.
   */
  private synchronized void finish() throws InterruptedException {
    isOver = true;
    watchdog.dismiss();
  }

  private synchronized void stop() {
    if (isOver) {
      return;
    }
    isOver = true;
    try {
      watchdog.stopJob();
      // Nothing is left, unless the watchdog was killed.
      job.stop();
      awaitExits();
    } catch (InterruptedException e) {
      // The watchdog goes on by itself.
      Thread.currentThread().interrupt();
    }
  }

  private static void removeHook(Thread hook) {
    try {
      Runtime.getRuntime().removeShutdownHook(hook);
    } catch (IllegalStateException exiting) {
      // The hook is running already.
    }
  }
}
