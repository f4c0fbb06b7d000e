package org.narrowcast.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedReader;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(40)
@EnabledOnOs(value = OS.LINUX, disabledReason = "needs /proc and setsid")
class RunTest {
  @TempDir Path folder;
  private final List<ProcessHandle> started = new ArrayList<>();

  @AfterEach
  void stop() {
    started.forEach(ProcessHandle::destroyForcibly);
  }

  @Test
  void eachRankGetsItsNumberAndTheArgumentsAsTyped() throws IOException {
    String script = "echo \"$NARROWCAST_RANK/$NARROWCAST_SIZE $1\" >> \"$0\"";
    Path log = folder.resolve("a log");
    Run.of("run", "-np", 2, "--", "sh", "-c", script, log, "--help").succeeds();
    Run.of("run", "-np", 1, "sh", "-c", script, log, "-np").succeeds();
    assertThat(Files.readAllLines(log))
        .containsExactlyInAnyOrder("0/2 --help", "1/2 --help", "0/1 -np");
  }

  @Test
  void oneFailureStopsTheOthers() {
    List<ProcessHandle> before = ProcessHandle.current().children().toList();
    String script = "[ $NARROWCAST_RANK = 1 ] && exit 7; exec sleep 600";
    Run.of("run", "-np", 3, "sh", "-c", script).fails(1, "rank 1 of 3 exited with status 7");
    assertThat(ProcessHandle.current().children()).isSubsetOf(before);
    Run.of("run", "-np", 2, folder.resolve("missing")).fails(1, "missing");
  }

  @Test
  void withMinRanksTheRestLiveUntilTooFewAreLeft() throws IOException {
    // The survivor outlasts the two seconds after which it would have been stopped.
    String script = "[ $NARROWCAST_RANK -lt $1 ] && exit 7; sleep $2; echo done > \"$0\"";
    Path log = folder.resolve("log");
    Run run = Run.of("run", "-np", 3, "--min-ranks", 1, "sh", "-c", script, log, 2, 3);
    run.succeeds();
    assertThat(run.err()).contains("rank 0 of 3 exited with status 7", "; 1 goes on");
    assertThat(Files.readAllLines(log)).containsExactly("done");

    Run.of("run", "-np", 3, "--min-ranks", 2, "sh", "-c", script, log, 2, 600)
        .fails(1, "which leaves fewer than 2");
    Run.of("run", "-np", 2, "--min-ranks", 3, "true").fails(2, "starts only 2");
  }

  @Test
  void aFailedRanksChildrenEndWithTheJob() throws Exception {
    // One leaves the session, one ignores SIGTERM, and one has no environment.
    String script =
        """
        setsid sleep 60 & echo $!
        (trap '' TERM; exec sleep 60) & echo $!
        env -i sleep 60 & echo $!
        read -r go; exit 3
        """;
    Process launcher = start(List.of(), 1, script, 3);
    // Long enough for the watchdog to look around.
    Thread.sleep(4000);
    launcher.getOutputStream().close();
    assertThat(launcher.waitFor()).isEqualTo(1);
    assertThat(started).noneMatch(RunTest::isRunning);
  }

  @Test
  void whatASuccessfulJobLeavesRunningStays() throws Exception {
    assertThat(start(List.of(), 1, "sleep 60 & echo $!", 1).waitFor()).isZero();
    assertThat(started).allMatch(RunTest::isRunning);
  }

  @Test
  void ranksEndBeforeALauncherThatIsToldToStop() throws Exception {
    Process launcher = start(List.of(), 2, "echo $$; exec sleep 60", 2);
    launcher.destroy();
    launcher.waitFor();
    assertThat(started).noneMatch(ProcessHandle::isAlive);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "-"})
  void nothingOutlivesALauncherThatIsKilledAloneOrWithItsGroup(String group) throws Exception {
    String script = "(setsid sleep 60 & echo $!); echo $$; exec env -i sleep 60";
    Process launcher = start(List.of("setsid"), 2, script, 4);
    String kill = "kill -KILL " + group + launcher.pid();
    assertThat(new ProcessBuilder("sh", "-c", kill).start().waitFor()).isZero();
    while (started.stream().anyMatch(RunTest::isRunning)) {
      Thread.sleep(20);
    }
  }

  /** Starts a job, and waits until its ranks have printed {@code pids} pids. */
  private Process start(List<String> prefix, int ranks, String script, int pids)
      throws IOException {
    List<String> command = new ArrayList<>(prefix);
    command.addAll(Run.command("run", "-np", ranks, "sh", "-c", script));
    Process launcher = new ProcessBuilder(command).redirectError(Redirect.DISCARD).start();
    BufferedReader out = launcher.inputReader(UTF_8);
    for (int i = 0; i < pids; i++) {
      started.add(ProcessHandle.of(Long.parseLong(out.readLine())).orElseThrow());
    }
    return launcher;
  }

  /** An orphan stays a zombie, with no program, where nothing reaps it. */
  private static boolean isRunning(ProcessHandle process) {
    return process.isAlive() && Files.exists(Path.of("/proc/" + process.pid() + "/exe"));
  }
}
