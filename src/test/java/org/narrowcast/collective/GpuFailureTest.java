package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT8_E4M3B15;

import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.NeedsGpu;

@NeedsGpu
class GpuFailureTest {
  private static void assertFails(GpuRank self, Runnable call, String... words) {
    assertThatThrownBy(
            () -> {
              call.run();
              self.stream.synchronize();
            })
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll(words);
    assertThatThrownBy(self.world::barrier).isInstanceOf(CollectiveException.class);
  }

  @ParameterizedTest
  @ValueSource(strings = {"auto", "packet", "rsag_pipeline", "rsag_zero_copy"})
  void ranksThatDisagreeAllHearOfBothCallsAndWriteNothingElse(String algorithm) {
    GpuRank.run(
        3,
        self -> {
          try (Arena arena = new Arena(self.gpu)) {
            Tensor data = arena.junk(FLOAT32, self.world.rank() == 2 ? 10 : 1_000_000, 0);
            self.use(algorithm);
            self.world.barrier();
            Runnable call = () -> self.world.allReduce(data, Reduction.sum());
            assertFails(self, call, "disagree", "of 10 float32", "of 1000000 float32");
          }
        });
  }

  @Test
  void aReceiveOfAnotherTypeFails() {
    CountDownLatch over = new CountDownLatch(1);
    GpuRank.run(
        2,
        self -> {
          try (Tensor data = Tensor.zeros(FLOAT32, self.gpu, 8)) {
            if (self.world.rank() == 0) {
              self.world.send(data.view(BFLOAT16), 1);
              over.await();
              return;
            }
            assertFails(self, () -> self.world.receive(data, 0), "16 bfloat16", "8 float32");
          } finally {
            over.countDown();
          }
        });
  }

  @Test
  void aSilentPeerEndsInTheTimeout() {
    whileRankZeroWaits(Duration.ofSeconds(1), peer -> {}, "timed out", "rank 1");
  }

  @Test
  void anAbortEndsAKernelsWait() {
    whileRankZeroWaits(Duration.ofSeconds(10), peer -> peer.abort("enough"), "enough");
  }

  @Test
  void aPeerThatClosesEndsAKernelsWait() {
    whileRankZeroWaits(Duration.ofSeconds(10), Communicator::close, "rank 1", "closed");
  }

  @Test
  void ncclsOwnReductionRefusesWhatItCannotHonour() {
    GpuRank.run(
        1,
        self -> {
          try (Tensor software = Tensor.zeros(FLOAT8_E4M3B15, self.gpu, 8);
              Tensor narrow = Tensor.zeros(BFLOAT16, self.gpu, 8)) {
            self.use("nccl");
            assertThatThrownBy(() -> self.world.allReduce(software, Reduction.sum()))
                .isInstanceOf(UnsupportedOperationException.class)
                .hasMessageContaining("has no type e4m3b15");
            assertThatThrownBy(() -> self.world.allReduce(narrow, Reduction.sum().wide()))
                .isInstanceOf(UnsupportedOperationException.class)
                .hasMessageContaining("must accumulate in float32");
            self.use(GpuRank.AUTO);
            self.world.allReduce(narrow, Reduction.sum().wide());
            assertThat(narrow.toFloatArray()).containsOnly(0);
          }
        });
  }

  private static void whileRankZeroWaits(
      Duration timeout, World.Body<Communicator> peer, String... words) {
    CountDownLatch queued = new CountDownLatch(1);
    CountDownLatch over = new CountDownLatch(1);
    GpuRank.run(
        2,
        builder -> builder.timeout(timeout),
        self -> {
          if (self.world.rank() == 1) {
            queued.await();
            peer.run(self.world);
            over.await();
            return;
          }
          try (Tensor data = Tensor.zeros(FLOAT32, self.gpu, 1 << 20)) {
            for (int call = 0; call < 20; call++) {
              self.world.allReduce(data, Reduction.sum());
            }
            queued.countDown();
            assertFails(self, () -> {}, words);
          } finally {
            queued.countDown();
            over.countDown();
          }
        });
  }
}
