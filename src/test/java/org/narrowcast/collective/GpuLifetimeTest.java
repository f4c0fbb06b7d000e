package org.narrowcast.collective;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.UINT8;
import static org.narrowcast.collective.Collective.ALL_REDUCE;
import static org.narrowcast.testing.Devices.GPU;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.testing.NeedsGpu;

@NeedsGpu
@Timeout(60)
class GpuLifetimeTest {
  @Test
  void anAbortEndsACloseThatWaitsForTheGpu() {
    CountDownLatch over = new CountDownLatch(1);
    GpuRank.run(
        2,
        builder -> builder.timeout(Duration.ofSeconds(20)),
        self -> {
          if (self.world.rank() == 1) {
            over.await();
            return;
          }
          try (Tensor data = Tensor.zeros(FLOAT32, self.gpu, 8)) {
            self.world.allReduce(data, Reduction.sum());
            // This thread has chosen no device.
            FutureTask<?> close = start(self.world::close);
            assertThatThrownBy(() -> close.get(300, MILLISECONDS))
                .isInstanceOf(TimeoutException.class);
            start(self.world::abort).get(3, SECONDS);
            close.get(3, SECONDS);
          } finally {
            over.countDown();
          }
        });
  }

  @Test
  void theComparisonBeforeAUsersAlgorithmDoesNotWaitForPeers() {
    CountDownLatch queued = new CountDownLatch(1);
    Algorithm passOn =
        (world, request) -> world.allReduce(request.input(), request.output(), request.reduction());
    GpuRank.run(
        2,
        builder -> builder.register(ALL_REDUCE, "mine", passOn),
        self -> {
          try (Tensor data = Tensor.zeros(FLOAT32, self.gpu, 1)) {
            data.copyFrom(new float[] {1f + self.world.rank()});
            self.use("mine");
            self.world.barrier();
            assertThat(self.world.rank() == 0 || queued.await(5, SECONDS)).isTrue();
            self.world.allReduce(data, Reduction.sum());
            queued.countDown();
            assertThat(data.toFloatArray()).containsExactly(3);
          }
        });
  }

  @Test
  void droppedTensorsOfMoreThanTheGpuHoldsAreTakenBack() {
    for (int gibibytes = 0; gibibytes < 400; gibibytes += 4) {
      assertThat(Tensor.zeros(UINT8, GPU, 4L << 30).slice(0, 1).toByteArray()).containsExactly(0);
    }
    // This allocation takes back the last one.
    Tensor.zeros(UINT8, GPU, 1).close();
  }

  @Test
  @EnabledForJreRange(min = JRE.JAVA_21)
  void ranksOnVirtualThreadsWaitForTheGpuWithoutTheirCarriers() throws Exception {
    ExecutorService threads =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    // To outnumber the carriers on many cores, set -Djdk.virtualThreadScheduler.parallelism=1.
    int size = 4;
    try (Rendezvous meeting = Rendezvous.create()) {
      List<Future<float[]>> sums = new ArrayList<>();
      for (int rank = 0; rank < size; rank++) {
        Communicator.Builder builder =
            World.builder(meeting, rank, size).timeout(Duration.ofSeconds(10));
        int own = rank;
        sums.add(threads.submit(() -> sumOfOnes(builder, own)));
      }
      for (Future<float[]> sum : sums) {
        assertThat(sum.get()).containsExactly(size);
      }
    } finally {
      threads.shutdownNow();
    }
  }

  private static float[] sumOfOnes(Communicator.Builder builder, int rank) {
    try (GpuRank self = new GpuRank(builder, rank);
        Tensor data = Tensor.zeros(FLOAT32, self.gpu, 1)) {
      data.copyFrom(new float[] {1});
      self.world.allReduce(data, Reduction.sum());
      return data.toFloatArray();
    }
  }

  private static FutureTask<?> start(Runnable action) {
    FutureTask<?> task = new FutureTask<>(action, 0);
    new Thread(task).start();
    return task;
  }
}
