package org.narrowcast.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RunTest {
  @TempDir Path folder;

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
  void ranksEndWithTheirLauncher() throws Exception {
    Process launcher =
        new ProcessBuilder(Run.command("run", "-np", 2, "sh", "-c", "echo up; exec sleep 600"))
            .start();
    try (BufferedReader out = launcher.inputReader(UTF_8)) {
      assertThat(List.of(out.readLine(), out.readLine())).containsOnly("up");
      List<ProcessHandle> ranks = launcher.children().toList();
      launcher.destroy();
      assertThat(launcher.waitFor(60, SECONDS)).isTrue();
      assertThat(ranks).hasSize(2).noneMatch(ProcessHandle::isAlive);
    }
  }
}
