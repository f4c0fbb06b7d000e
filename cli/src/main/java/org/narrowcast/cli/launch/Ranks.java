package org.narrowcast.cli.launch;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.File;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import org.narrowcast.collective.Rendezvous;

/**
 * Starts the ranks of one world as processes on this host, each of which can then call {@code
 * Communicator.fromEnvironment()}. None outlives the failure of another, or this process's exit.
 */
public final class Ranks {
  /** The largest world that the library accepts. */
  public static final int MOST = 4096;

  /** How long ranks get to fail by themselves, with a better message, and then to obey SIGTERM. */
  private static final Duration GRACE = Duration.ofSeconds(2);

  private final List<Process> processes = new CopyOnWriteArrayList<>();
  private final BlockingQueue<Integer> exited = new LinkedBlockingQueue<>();

  private Ranks() {}

  /**
   * Runs {@code count} copies of a command, and waits for all. They share this process's stdout and
   * stderr, and rank 0 gets its stdin.
   *
   * @throws IOException if a rank cannot be started, or exits with a status other than 0
   */
  static void run(int count, List<String> command) throws IOException, InterruptedException {
    Ranks ranks = new Ranks();
    Thread onExit = new Thread(ranks::stop, "narrowcast-stop-ranks");
    Runtime.getRuntime().addShutdownHook(onExit);
    try (Rendezvous meeting = Rendezvous.create()) {
      for (int rank = 0; rank < count; rank++) {
        ranks.start(command, rank, count, meeting);
      }
      ranks.await();
    } finally {
      ranks.stop();
      removeHook(onExit);
    }
  }

  private void start(List<String> command, int rank, int size, Rendezvous meeting)
      throws IOException {
    ProcessBuilder builder = new ProcessBuilder(command).inheritIO();
    if (rank != 0) {
      builder.redirectInput(Redirect.from(new File("/dev/null")));
    }
    builder.environment().put("NARROWCAST_RANK", Integer.toString(rank));
    builder.environment().put("NARROWCAST_SIZE", Integer.toString(size));
    builder.environment().put("NARROWCAST_RENDEZVOUS", meeting.address());
    builder.environment().put("NARROWCAST_TOKEN", meeting.token());
    Process process = builder.start();
    processes.add(process);
    var unused = process.onExit().thenRun(() -> exited.add(rank));
  }

  private void await() throws IOException, InterruptedException {
    for (int running = processes.size(); running > 0; running--) {
      int rank = exited.take();
      int status = processes.get(rank).exitValue();
      if (status != 0) {
        awaitExits();
        throw new IOException(
            "rank " + rank + " of " + processes.size() + " exited with status " + status);
      }
    }
  }

  private void awaitExits() throws InterruptedException {
    long deadline = System.nanoTime() + GRACE.toNanos();
    for (Process process : processes) {
      process.waitFor(deadline - System.nanoTime(), NANOSECONDS);
    }
  }

  private void stop() {
    // A rank may be a script, whose children would lose their parent before they could be found.
    List<ProcessHandle> running =
        processes.stream()
            .filter(Process::isAlive)
            .flatMap(rank -> Stream.concat(Stream.of(rank.toHandle()), rank.descendants()))
            .toList();
    running.forEach(ProcessHandle::destroy);
    try {
      awaitExits();
      running.forEach(ProcessHandle::destroyForcibly);
      awaitExits();
    } catch (InterruptedException e) {
      running.forEach(ProcessHandle::destroyForcibly);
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
