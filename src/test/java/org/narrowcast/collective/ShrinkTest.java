package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Reduction;
import org.narrowcast.collective.World.Links;

/** The survivors of a failure carry on. */
class ShrinkTest {
  @ParameterizedTest
  @ValueSource(strings = {"aaaaaa", "abcabc"})
  void theSurvivorsOfKillsAgreeDownToTheLastOne(String hosts) throws Exception {
    try (Job job = Job.onHosts(hosts, "auto", List.of())) {
      job.all("join 60");
      job.all("loop");
      // Rank 0 held the rendezvous, and would lead the shrink.
      long since = System.currentTimeMillis();
      job.process(0).destroyForcibly();
      job.expectFailure(new int[] {1, 2, 3, 4, 5}, since, 1000, "rank 0", "Lost: [0]");

      // The next leader dies while it waits for rank 4, which dies without having called.
      job.tell("shrink", 1, 2, 3, 5);
      Thread.sleep(200);
      job.process(1).destroyForcibly().waitFor();
      job.process(4).destroyForcibly();
      for (int rank : new int[] {2, 3, 5}) {
        assertThat(job.answer(rank)).contains("ok [2, 3, 5]");
      }
      job.tell("sum 100003", 2, 3, 5);
      job.expectOk(2, 3, 5);

      // These ranks have not made a call since the death.
      job.process(3).destroyForcibly().waitFor();
      assertThat(job.shrinkTo("[0, 2]", 2, 5)).endsWith("after [1, 1]");
      job.process(2).destroyForcibly().waitFor();
      job.shrinkTo("[1]", 5);
    }
  }

  @Test
  void theSurvivorsLearnWhoFinishedTheLastCall() {
    Semaphore hasFinished = new Semaphore(0);
    Algorithm endsWellOnRankZero =
        (ranks, request) -> {
          if (ranks.rank() == 1) {
            hasFinished.acquireUninterruptibly();
            throw new IllegalStateException("too late");
          }
        };
    World.run(
        2,
        Links.SHM,
        builder ->
            builder.register(Collective.ALL_REDUCE, "mine", endsWellOnRankZero).algorithm("mine"),
        world -> {
          Runnable call = () -> world.allReduce(new float[1], Reduction.sum());
          if (world.rank() == 0) {
            call.run();
            hasFinished.release();
          } else {
            assertThatThrownBy(call::run).hasMessage("too late");
          }
          try (Communicator rest = world.shrink()) {
            assertThat(rest.finishedCalls()[0]).isGreaterThan(rest.finishedCalls()[1]);
          }
        });
  }

  @Test
  void aShrinkClosesItsCommunicatorAndKeepsItsSettings() {
    World.run(
        3,
        Links.SHM,
        builder ->
            builder
                .register(Collective.ALL_REDUCE, "mine", (ranks, request) -> ranks.abort("it ran"))
                .algorithm("mine"),
        world -> {
          assertThat(world.formerRanks()).containsExactly(0, 1, 2);
          if (world.rank() == 1) {
            return;
          }
          try (Communicator rest = world.shrink()) {
            assertThatIllegalStateException().isThrownBy(world::barrier);
            assertThat(rest.formerRanks()).containsExactly(0, 2);
            assertThat(rest.allGather(world.rank())).containsExactly(0, 2);
            assertThatThrownBy(
                    () -> {
                      rest.allReduce(new float[1], Reduction.sum());
                      rest.barrier();
                    })
                .hasMessageContaining("it ran");
          }
        });
  }
}
