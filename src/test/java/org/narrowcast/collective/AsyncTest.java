package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.World.Links;

class AsyncTest {
  @Test
  void anAsynchronousCallReturnsAtOnceAndKeepsItsTensorOpen() {
    CountDownLatch started = new CountDownLatch(1);
    World.run(
        2,
        Links.SHM,
        world -> {
          try (Tensor data = Tensor.of(1f + world.rank())) {
            if (world.rank() == 0) {
              CompletableFuture<?> future = world.allReduceAsync(data, Reduction.sum());
              assertThat(future).isNotDone();
              assertThatIllegalStateException().isThrownBy(data::close);
              started.countDown();
              future.get();
            } else {
              started.await();
              world.allReduce(data, Reduction.sum());
            }
            assertThat(data.toFloatArray()).containsExactly(3);
          }
        });
  }

  @Test
  void callsRunInTheOrderMadeAndCloseWaitsForThem() {
    World.run(
        3,
        Links.MIXED,
        world -> {
          float[][] buckets = new float[50][];
          for (int i = 0; i < buckets.length; i++) {
            buckets[i] = Samples.floats(world.rank(), 1000 + i);
            if ((i + world.rank()) % 7 == 0) {
              world.allReduce(buckets[i], Reduction.sum());
            } else {
              var unused = world.allReduceAsync(buckets[i], Reduction.sum());
            }
          }
          world.close();
          for (int i = 0; i < buckets.length; i++) {
            assertThat(buckets[i]).isEqualTo(Samples.sum(3, 1000 + i));
          }
          assertThatIllegalStateException().isThrownBy(world::barrier);
          assertThatIllegalStateException()
              .isThrownBy(() -> world.async(Communicator::barrier).get());
          assertThatIllegalStateException().isThrownBy(world::statistics);
        });
  }

  @Test
  void aCallThatThrowsFailsItsFutureThoseBehindItAndThePeers() {
    World.run(
        2,
        Links.SHM,
        world -> {
          if (world.rank() == 0) {
            CompletableFuture<?> bad = world.async(self -> self.split(-1, 0));
            CompletableFuture<?> next = world.async(Communicator::barrier);
            assertThatThrownBy(bad::get).hasCauseInstanceOf(IllegalArgumentException.class);
            assertThatThrownBy(next::get).hasCauseInstanceOf(CollectiveException.class);
          } else {
            assertThatThrownBy(world::barrier).hasMessageContainingAll("rank 0", "color is -1");
          }
        });
  }

  @Test
  void closeEndsACallThatAnotherThreadIsBlockedIn() {
    try (Rendezvous meeting = Rendezvous.create()) {
      Communicator[] ranks = new Communicator[2];
      World.threads(2, rank -> ranks[rank] = World.builder(meeting, rank, 2).open());
      World.threads(
          2,
          thread -> {
            if (thread == 0) {
              assertThatThrownBy(ranks[0]::barrier).hasMessageContaining("closed during a call");
              return;
            }
            while (ranks[0].statistics().calls() == 0) {
              Thread.sleep(1);
            }
            ranks[0].close();
          });
      ranks[0].close();
      ranks[0].abort();
      ranks[1].close();
    }
  }
}
