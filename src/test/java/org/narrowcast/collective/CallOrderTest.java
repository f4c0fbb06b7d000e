package org.narrowcast.collective;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.collective.World.Links.SHM;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;

/** Calls from callbacks and from several threads. Rank 1 makes the same calls the plain way. */
class CallOrderTest {
  private static final Reduction SUM = Reduction.sum();

  /** Holds rank 1 back, so that rank 0's calls are still pending. */
  private final CountDownLatch arranged = new CountDownLatch(1);

  @Test
  void callsInCallbacksComeAfterThoseQueuedAndInTheirFuturesOrder() {
    World.run(
        2,
        SHM,
        world -> {
          float[][] data = {{1}, {10}, {100}, {1000}};
          if (world.rank() == 0) {
            CompletableFuture<?> first = world.allReduceAsync(data[0], SUM);
            CompletableFuture<?> second = world.allReduceAsync(data[1], SUM);
            CompletableFuture<?> callbacks =
                CompletableFuture.allOf(
                    first.thenRun(() -> world.allReduce(data[2], SUM)),
                    second.thenRun(() -> world.allReduce(data[3], SUM)));
            arranged.countDown();
            callbacks.get();
          } else {
            sumInTurn(world, data);
          }
          assertThat(data).isDeepEqualTo(new float[][] {{2}, {20}, {200}, {2000}});
        });
  }

  @Test
  void aCloseInACallbackLetsTheQueuedCallsFinish() {
    World.run(
        2,
        SHM,
        world -> {
          float[][] data = {{1}, {10}};
          if (world.rank() == 0) {
            CompletableFuture<?> closed = world.allReduceAsync(data[0], SUM).thenRun(world::close);
            CompletableFuture<?> second = world.allReduceAsync(data[1], SUM);
            arranged.countDown();
            CompletableFuture.allOf(closed, second).get();
            assertThatIllegalStateException().isThrownBy(world::barrier);
          } else {
            sumInTurn(world, data);
          }
          assertThat(data).isDeepEqualTo(new float[][] {{2}, {20}});
        });
  }

  static Stream<Consumer<Communicator>> secondCalls() {
    return Stream.of(
        world -> world.allReduce(new float[1], SUM),
        world -> world.allGather(1),
        world -> world.split(0, 0),
        world -> world.allReduceAsync(new float[1], SUM).join());
  }

  @ParameterizedTest
  @MethodSource("secondCalls")
  void aCollectiveDuringAnotherThreadsThrowsAndFailsEveryRank(Consumer<Communicator> second) {
    World.run(
        2,
        SHM,
        world -> {
          Runnable sum = () -> world.allReduce(new float[1], SUM);
          if (world.rank() == 1) {
            assertThat(arranged.await(30, SECONDS)).isTrue();
            assertThatThrownBy(
                    () -> {
                      sum.run();
                      sum.run();
                    })
                .hasMessageContaining("at once");
            return;
          }
          FutureTask<?> first = startBlocked(world, sum);
          assertThatIllegalStateException()
              .isThrownBy(() -> second.accept(world))
              .withMessageContainingAll("\"blocked\"", "\"rank-0\"", "at once", "split");
          assertThatThrownBy(first::get).hasCauseInstanceOf(CollectiveException.class);
          arranged.countDown();
        });
  }

  @Test
  void aCollectiveWaitsForAnotherThreadsReceive() {
    World.run(
        2,
        SHM,
        world -> {
          try (Tensor data = Tensor.of(5f * world.rank())) {
            if (world.rank() == 0) {
              FutureTask<?> receive = startBlocked(world, () -> world.receive(data, 1));
              arranged.countDown();
              world.barrier();
              receive.get();
            } else {
              arranged.await();
              world.send(data, 0);
              world.barrier();
            }
            assertThat(data.toFloatArray()).containsExactly(5);
          }
        });
  }

  private void sumInTurn(Communicator world, float[][] data) throws InterruptedException {
    arranged.await();
    for (float[] values : data) {
      world.allReduce(values, SUM);
    }
  }

  private static FutureTask<?> startBlocked(Communicator world, Runnable call)
      throws InterruptedException {
    FutureTask<?> task = new FutureTask<>(call, 0);
    new Thread(task, "blocked").start();
    while (world.statistics().calls() == 0) {
      Thread.sleep(1);
    }
    return task;
  }
}
