package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.INT32;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.CudaStream;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.testing.Devices;
import org.narrowcast.testing.NeedsGpu;

/** Ranks as threads, spread over the machine's GPUs. */
@NeedsGpu
class GpuThreadsTest {
  /** For compute-sanitizer. The argument is the number of ranks. */
  public static void main(String[] arguments) {
    GpuRank.run(Integer.parseInt(arguments[0]), self -> new GpuChecks(self, false).brief());
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 4, 8})
  void everyAlgorithmGivesTheCpusBitsWithEachAccumulator(int size) {
    GpuRank.run(size, self -> new GpuChecks(self, false).everyAccumulator(1, 1001, 300_001));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 4, 8})
  void soItDoesWhenTheDataOutgrowsTheScratch(int size) {
    GpuRank.run(size, self -> new GpuChecks(self, false).sixtyFourMebibytes());
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3, 8})
  void otherTypesOperatorsAndReductionsGiveTheCpusBits(int size) {
    GpuRank.run(
        size,
        self -> {
          GpuChecks checks = new GpuChecks(self, false);
          checks.otherArithmetic();
          checks.reduceAndScatter(1, 777, 700_001);
        });
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 8})
  void wiresGiveTheCpusBits(int size) {
    GpuRank.run(size, self -> new GpuChecks(self, false).wires(size == 2 ? 9_000_011 : 70_001));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 8})
  void movementGivesTheCpusBytes(int size) {
    GpuRank.run(size, self -> new GpuChecks(self, false).movement(0, 3, 4096, 1_200_001));
  }

  /** Long enough for the packets' flags to start over. */
  @Test
  void thousandsOfMixedCallsOnTwoStreamsStayInOrder() {
    int calls = 12_000;
    int count = 3000;
    List<String> algorithms = new ArrayList<>(GpuRank.REDUCERS);
    algorithms.addAll(List.of("packet", "allpair_packet", "allpair_packet"));
    GpuRank.run(
        3,
        self -> {
          long[] expected = new Random(1).longs(count, 0, 1000).toArray();
          try (Tensor data = Tensor.zeros(INT32, self.gpu, count);
              CudaStream other = CudaStream.create(self.gpu)) {
            data.copyFrom(expected);
            self.stream.synchronize();
            Random random = new Random(2);
            for (int call = 0; call <= calls; call++) {
              int length = 1 + random.nextInt(count);
              self.use(algorithms.get(random.nextInt(algorithms.size())));
              try (CudaStream.Scope unused = (call % 100 == 50 ? other : self.stream).use()) {
                self.world.allReduce(data.slice(0, length), Reduction.sum());
              }
              for (int i = 0; i < length; i++) {
                expected[i] = (int) (3 * expected[i]);
              }
            }
            assertThat(data.toLongArray()).isEqualTo(expected);
          }
        });
  }

  @Test
  void aCallReturnsBeforeItsPeerMakesItAndThePeerMayFreeAndComputeFirst() {
    CountDownLatch queued = new CountDownLatch(1);
    CountDownLatch released = new CountDownLatch(1);
    GpuRank.run(
        2,
        self -> {
          try (Tensor data = Tensor.zeros(FLOAT32, self.gpu, 4)) {
            data.copyFrom(new float[] {1, 2, 3, 4});
            if (self.world.rank() == 1) {
              queued.await();
              data.to(INT32).close();
              Tensor.wrapAddress(data.address(), FLOAT32, self.gpu, released::countDown, 4).close();
              assertThat(released.getCount()).isEqualTo(1);
            }
            self.world.allReduce(data, Reduction.sum());
            queued.countDown();
            assertThat(data.toFloatArray()).containsExactly(2, 4, 6, 8);
            assertThat(released.await(10, TimeUnit.SECONDS)).isTrue();
          }
        });
  }

  @Test
  void newBuffersAtOldAddressesAreSafe() {
    GpuRank.run(3, self -> new GpuChecks(self, false).buffersThatComeAndGo());
  }

  @Test
  void ranksThatShareTheDefaultStreamNeedNoSetUp() {
    World.run(
        4,
        World.Links.SHM,
        builder -> builder.timeout(Duration.ofSeconds(10)),
        world -> {
          for (int count : new int[] {5, 100_000, 5}) {
            try (Tensor host = Tensor.of(Samples.floats(world.rank(), count));
                Tensor data = host.to(Devices.gpuOf(world.rank()))) {
              world.allReduce(data, Reduction.sum());
              assertThat(data.toFloatArray()).isEqualTo(Samples.sum(4, count));
            }
          }
        });
  }

  @Test
  void splitCommunicatorsWorkSideBySide() {
    GpuRank.run(
        8,
        self -> {
          int rank = self.world.rank();
          try (Communicator half = self.world.split(rank % 2, 0);
              Tensor data = Tensor.zeros(FLOAT32, self.gpu, 1 << 22)) {
            data.slice(0, 1).copyFrom(new float[] {rank});
            // Three ranks of each half wait together, and must leave room for the fourth.
            Thread.sleep(rank >= 6 ? 200 : 0);
            half.allReduce(data, Reduction.sum());
            self.world.allReduce(data, Reduction.sum());
            assertThat(data.slice(0, 1).toFloatArray()).containsExactly(4 * 12 + 4 * 16);
          }
        });
  }
}
