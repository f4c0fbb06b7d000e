package org.narrowcast.cli.launch;

import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.narrowcast.cli.os.Processes;

/**
 * The ranks of one job, and all that they have started.
 *
 * <p>A process group of their own would cost the ranks the terminal: its input, Ctrl-C and Ctrl-Z.
 * So a process belongs to the job if it descends from one that does, or did at an earlier look, or
 * if it has inherited the job's variable, which outlasts its parent.
 */
final class JobProcesses {
  /** How long processes get to obey a signal. */
  private static final Duration GRACE = Duration.ofSeconds(2);

  private static final long PAUSE_MILLISECONDS = 20;

  private final String variable;
  private final long startTime;
  private final Set<ProcessHandle> members = new HashSet<>();

  /**
   * @param variable is set in the environment of this job's ranks alone
   * @param startTime the launcher's; no older process can belong to the job
   */
  JobProcesses(String variable, long startTime) {
    this.variable = variable;
    this.startTime = startTime;
  }

  synchronized void add(ProcessHandle rank) {
    members.add(rank);
  }

  /** Notes the present descendants, some of which may clear or overwrite their environment. */
  synchronized void noteDescendants() {
    update(null);
  }

  /**
   * Sends SIGTERM to all, and SIGKILL to those that stay or are started meanwhile. Windows has only
   * the second.
   */
  synchronized void stop() throws InterruptedException {
    update(variable);
    members.forEach(ProcessHandle::destroy);
    try {
      awaitEnd(() -> {});
    } finally {
      Runnable kill = () -> members.forEach(ProcessHandle::destroyForcibly);
      kill.run();
      awaitEnd(kill);
    }
  }

  private void awaitEnd(Runnable afterEachLook) throws InterruptedException {
    long deadline = System.nanoTime() + GRACE.toNanos();
    while (!members.isEmpty() && System.nanoTime() - deadline < 0) {
      Thread.sleep(PAUSE_MILLISECONDS);
      update(variable);
      afterEachLook.run();
    }
  }

  private void update(@Nullable String mark) {
    Set<ProcessHandle> family = Processes.familyOf(members, mark, startTime);
    members.clear();
    members.addAll(family);
  }
}
