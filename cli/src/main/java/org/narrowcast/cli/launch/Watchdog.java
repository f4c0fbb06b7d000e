package org.narrowcast.cli.launch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.lang.ProcessBuilder.Redirect;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.narrowcast.cli.os.Processes;

/**
 * A small process beside the ranks, which stops the job when the launcher no longer can. It reads
 * the ranks' pids from a pipe, whose end comes however the launcher dies, even by SIGKILL.
 */
final class Watchdog {
  private final Process process;
  private final PrintWriter pipe;

  /** Starts the process. The arguments are those of {@link JobProcesses}. */
  Watchdog(String variable, long startTime) throws IOException {
    // In a session of its own, it survives a SIGKILL to the launcher's whole process group.
    List<String> command = new ArrayList<>(Processes.inOwnSession());
    command.addAll(SelfLaunch.java());
    command.addAll(List.of("-Xms4m", "-Xmn2m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"));
    command.addAll(List.of(Watchdog.class.getName(), variable, Long.toString(startTime)));
    ProcessBuilder builder =
        Processes.builderOf(command)
            .redirectOutput(Redirect.DISCARD)
            .redirectError(Redirect.INHERIT);
    // These are meant for the ranks, and may name a large heap, an agent or another collector.
    List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
        .forEach(builder.environment()::remove);
    process = builder.start();
    pipe = new PrintWriter(process.getOutputStream(), true, UTF_8);
  }

  void watch(Process rank) {
    pipe.println(rank.pid());
  }

  /** Has the watchdog stop the job, and waits until it has or is dead. */
  void stopJob() throws InterruptedException {
    pipe.close();
    process.waitFor(10, SECONDS);
    dismiss();
  }

  /** Ends the watchdog, and leaves the job as it is. */
  void dismiss() throws InterruptedException {
    process.destroyForcibly().waitFor();
  }

  public static void main(String[] arguments) throws InterruptedException {
    JobProcesses job = new JobProcesses(arguments[0], Long.parseLong(arguments[1]));
    CompletableFuture<Void> done = new CompletableFuture<>();
    // A signal that is sent to every process must not end this one before the others.
    Runtime.getRuntime().addShutdownHook(new Thread(done::join));
    ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    try {
      var unused = timer.scheduleWithFixedDelay(job::noteDescendants, 1, 1, SECONDS);
      new BufferedReader(new InputStreamReader(System.in, UTF_8))
          .lines()
          .forEach(pid -> ProcessHandle.of(Long.parseLong(pid)).ifPresent(job::add));
      job.stop();
    } finally {
      timer.shutdownNow();
      done.complete(null);
    }
  }
}
