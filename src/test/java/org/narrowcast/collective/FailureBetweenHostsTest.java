package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.narrowcast.Tensor;

/** Failures reach ranks that have no link to their cause. */
class FailureBetweenHostsTest {
  private static final String HOSTS = "abcabcabc";
  private static final int LAST = HOSTS.length() - 1;
  private static final int[] OTHERS = IntStream.range(0, LAST).toArray();

  @Test
  void allRanksHearOfEachFailureInTime() throws Exception {
    try (Job job = Job.onHosts(HOSTS, "auto", List.of())) {
      // Each of these takes another schedule than the usual call.
      for (String odd : List.of("count", "barrier", "accumulator", "root0", "receive")) {
        for (boolean isAlone : List.of(true, false)) {
          job.all("join 60");
          job.tell("call " + (isAlone ? "usual" : odd), OTHERS);
          long since = job.tell("call " + (isAlone ? odd : "usual"), LAST);
          job.expectFailure(job.everyRank(), since, 1000, "disagree", "rank 8 called");
        }
      }

      job.all("join 60");
      job.all("loop");
      job.expectFailure(job.everyRank(), job.tell("abort", LAST), 200, "rank 8 aborted");

      job.all("join 60");
      job.tell("call usual", OTHERS);
      job.expectFailure(OTHERS, job.tell("close", LAST), 1000, "rank 8", "closed its communicator");
      job.expectOk(LAST);

      job.all("join 3");
      job.expectFailure(OTHERS, job.tell("call usual", OTHERS), 3500, "Check that rank 8");

      job.all("join 60");
      job.all("loop");
      long since = System.currentTimeMillis();
      job.process(LAST).destroyForcibly();
      job.expectFailure(OTHERS, since, 1000, "rank 8", "died");
    }
  }

  @Test
  void anAbortPassesRanksThatHaveClosed() {
    CountDownLatch closed = new CountDownLatch(9);
    CountDownLatch heard = new CountDownLatch(1);
    World.onHosts(
        "aaaabbbbcccc",
        world -> {
          world.barrier();
          switch (world.rank()) {
            case 5 -> {
              closed.await();
              world.abort("alone");
              heard.await();
            }
            case 9 -> heard.await();
            case 11 -> {
              try (Tensor data = Tensor.of(0f)) {
                assertThatThrownBy(() -> world.receive(data, 9))
                    .hasMessageContaining("rank 5 aborted: alone");
              } finally {
                heard.countDown();
              }
            }
            default -> {
              world.close();
              closed.countDown();
            }
          }
        });
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "has no limit on descriptors")
  void runningOutOfDescriptorsNamesTheNeedAndTheCure() throws Exception {
    List<String> limited = List.of("sh", "-c", "ulimit -n 200; exec \"$@\"", "limited");
    try (Job job = Job.onHosts("ab", "auto", limited)) {
      job.all("join 60");
      job.all("sum 10");
      job.all("join 60");
      job.tell("descriptors", 1);
      job.expectOk(1);
      job.tell("sum 10", job.everyRank());
      for (int rank : job.everyRank()) {
        assertThat(job.answer(rank)).contains("rank 1", "needs up to 12 descriptors", "ulimit -n");
      }
    }
  }
}
