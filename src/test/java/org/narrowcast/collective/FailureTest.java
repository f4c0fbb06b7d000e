package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.testing.Build;

/** Each failure ends in an exception on every live rank. The ranks are real processes. */
class FailureTest {
  private static final int[] ALL = {0, 1, 2};
  private static final int[] SURVIVORS = {0, 1};

  @ParameterizedTest
  @ValueSource(strings = {"shm", "tcp"})
  void ranksThatDisagreeSeeBothCalls(String transport) throws Exception {
    String usual = "allReduce #2 of 100000 float32 (sum, exact)";
    String[][] cases = {
      {"usual", usual, "barrier", "barrier #2"},
      {"usual", usual, "count", "allReduce #2 of 7 float32"},
      {"usual", usual, "type", "100000 int32"},
      {"usual", usual, "operator", "(max in float32)"},
      {"usual", usual, "accumulator", "(sum in float64)"},
      {"usual", usual, "wire", "wire int8/128"},
      {"usual", usual, "receive", "receive of 100000 float32"},
      {"root0", "with root 0", "root1", "with root 1"}
    };
    try (Job job = Job.onLoopback(3, transport)) {
      for (String[] calls : cases) {
        job.all("join 60");
        job.all("sum 1000");
        job.tell("call " + calls[0], 0, 2);
        long since = job.tell("call " + calls[2], 1);
        job.expectFailure(
            ALL, since, 1000, "disagree", "rank 1 called", calls[1], calls[3], "Lost: []");
        since = job.tell("call barrier", ALL);
        job.expectFailure(ALL, since, 200, "aborted earlier", calls[3]);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"shm", "tcp"})
  void anAbortAnInterruptACloseOrAKillEndsTheCallsOfAll(String transport) throws Exception {
    try (Job job = Job.onLoopback(3, transport)) {
      for (String how : List.of("abort", "interrupt")) {
        String cause = how.equals("abort") ? "rank 1 aborted: on request" : "was interrupted";
        job.all("join 60");
        job.all("loop");
        job.expectFailure(ALL, job.tell(how, 1), 200, "rank 1", cause);

        job.all("join 60");
        job.tell("call barrier", SURVIVORS);
        Thread.sleep(100);
        job.expectFailure(SURVIVORS, job.tell(how, 1), 200, "rank 1", cause);
      }

      job.all("join 60");
      job.tell("call usual", SURVIVORS);
      job.expectFailure(SURVIVORS, job.tell("close", 2), 1000, "rank 2", "closed its communicator");
      job.expectOk(2);

      job.all("join 60");
      job.all("loop");
      long since = System.currentTimeMillis();
      job.process(2).destroyForcibly();
      job.expectFailure(SURVIVORS, since, 1000, "rank 2 (" + transport, "died");
    }
  }

  @Test
  void aDeathIsSeenByARankThatWaitsForAnother() throws Exception {
    try (Job job = Job.onLoopback(3, "shm")) {
      job.all("join 60");
      long since = job.tell("call receive", 0);
      job.process(2).destroyForcibly();
      job.expectFailure(new int[] {0}, since, 1000, "rank 2", "died");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"shm", "tcp"})
  void aRankThatFinishesWithoutClosingFailsOnlyTheCallsThatNeedIt(String transport)
      throws Exception {
    try (Job job = Job.onLoopback(3, transport)) {
      job.all("join 60");
      job.tell("send 0", 2);
      job.expectOk(2);
      job.tell("receive 1", 0);
      job.tell("exit 0", 2);
      assertThat(job.process(2).waitFor()).isZero();
      // Longer than a death takes to fail every wait.
      Thread.sleep(1000);
      job.tell("send 0", 1);
      job.expectOk(SURVIVORS);
      job.tell("receive 2", 0);
      job.expectOk(0);
      long since = job.tell("sum 10", SURVIVORS);
      job.expectFailure(SURVIVORS, since, 1000, "rank 2", "exited without closing", "Lost: [2]");

      job.shrinkTo("[0, 1]", SURVIVORS);
      since = job.tell("receive 1", 0);
      job.tell("exit 1", 1);
      // Only Linux tells a library the status of an exit.
      String cause = Build.IS_FOR_LAPTOPS ? "exited without closing" : "died";
      job.expectFailure(new int[] {0}, since, 1000, "rank 1", cause, "Lost: [1]");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"shm", "tcp"})
  void aSilentRankIsNamedAtTheTimeout(String transport) throws Exception {
    try (Job job = Job.onLoopback(3, transport)) {
      job.all("join 60");
      job.expectFailure(SURVIVORS, job.tell("join 2", SURVIVORS), 2500, "rank 2 never joined");

      job.all("join 2");
      job.expectFailure(SURVIVORS, job.tell("call usual", SURVIVORS), 2500, "Check that rank 2");

      if (OS.WINDOWS.isCurrentOs()) {
        return; // It has no SIGSTOP.
      }
      job.all("join 2");
      job.all("loop");
      long since = System.currentTimeMillis();
      assertThat(Job.succeeds("kill -STOP " + job.process(2).pid())).isTrue();
      job.expectFailure(SURVIVORS, since, 2500, "timed out after 2 s", "Check that rank 2");
    }
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs SIGSTOP")
  void aJobThatIsSuspendedPastItsTimeoutGoesOn() throws Exception {
    try (Job job = Job.onLoopback(2, "tcp")) {
      job.all("join 60");
      job.all("join 3");
      job.tell("sum 1000", 0);
      Thread.sleep(300);
      String both = job.process(0).pid() + " " + job.process(1).pid();
      assertThat(Job.succeeds("kill -STOP " + both)).isTrue();
      Thread.sleep(3500);
      assertThat(Job.succeeds("kill -CONT " + both)).isTrue();
      Thread.sleep(200);
      job.tell("sum 1000", 1);
      job.expectOk(0, 1);
    }
  }

  @Test
  void ranksThatWaitForEachOtherAreToldSoAndSleepMeanwhile() throws Exception {
    try (Job job = Job.onLoopback(2, "shm")) {
      job.all("join 60");
      job.all("call usual");
      job.all("join 2");
      Duration before = cpuTime(job);
      long since = job.tell("call receive", SURVIVORS);
      job.expectFailure(SURVIVORS, since, 2500, "wait for each other");
      assertThat(cpuTime(job).minus(before)).isLessThan(Duration.ofMillis(400));
    }
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, disabledReason = "needs /proc")
  void sharedMemoryHasNoNameToLeaveBehindOrToOpen() throws Exception {
    try (Job job = Job.onLoopback(2, "shm")) {
      job.all("join 60");
      job.all("sum 5000000");
      List<String> shared =
          Files.readAllLines(Path.of("/proc/" + job.process(0).pid() + "/maps")).stream()
              .filter(line -> line.contains(" rw-s "))
              .toList();
      String origin = Build.IS_FOR_LAPTOPS ? "/dev/shm/ncast-\\w+" : "/memfd:narrowcast";
      assertThat(shared).singleElement().asString().matches(".* " + origin + " \\(deleted\\)");
    }
  }

  private static Duration cpuTime(Job job) {
    return job.process(0).info().totalCpuDuration().orElseThrow();
  }
}
