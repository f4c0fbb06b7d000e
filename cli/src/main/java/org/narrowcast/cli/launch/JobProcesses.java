package org.narrowcast.cli.launch;

import static java.util.stream.Collectors.groupingBy;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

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
    update(process -> false);
  }

  /** Sends SIGTERM to all, and SIGKILL to those that stay or are started meanwhile. */
  synchronized void stop() throws InterruptedException {
    update(process -> process.hasVariable(variable));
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
      update(process -> process.hasVariable(variable));
      afterEachLook.run();
    }
  }

  private void update(Predicate<ProcessStatus> isMarked) {
    List<ProcessStatus> running =
        ProcessHandle.allProcesses()
            .flatMap(handle -> ProcessStatus.of(handle).stream())
            .filter(process -> process.startTime() >= startTime)
            .toList();
    Map<Long, List<ProcessStatus>> children =
        running.stream().collect(groupingBy(ProcessStatus::parent));
    Deque<ProcessStatus> found = new ArrayDeque<>();
    for (ProcessStatus process : running) {
      if (members.contains(process.handle()) || isMarked.test(process)) {
        found.add(process);
      }
    }
    members.clear();
    while (!found.isEmpty()) {
      ProcessHandle member = found.remove().handle();
      if (members.add(member)) {
        found.addAll(children.getOrDefault(member.pid(), List.of()));
      }
    }
  }
}
