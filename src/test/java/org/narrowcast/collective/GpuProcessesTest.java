package org.narrowcast.collective;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.testing.Devices.GPU;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.testing.NeedsGpu;

/** Ranks as processes, over CUDA IPC and, where NARROWCAST_NCCL_LIBRARY names it, over NCCL. */
@NeedsGpu
class GpuProcessesTest {
  private static final int KILLED = 9;

  enum Scenario {
    BITS,
    BRIEF,
    DEATH,
    DISAGREEMENT
  }

  @ParameterizedTest
  @CsvSource({
    "BITS, AUTO, 2",
    "BITS, AUTO, 3",
    "BITS, NCCL, 2",
    "BITS, TCP, 3",
    "DEATH, AUTO, 3",
    "DEATH, NCCL, 3",
    "DISAGREEMENT, AUTO, 2",
    "DISAGREEMENT, NCCL, 2"
  })
  void everyRankPasses(Scenario scenario, Transport transport, int size, @TempDir Path logs)
      throws Exception {
    assumeTrue(transport == Transport.AUTO || hasNccl(), "NARROWCAST_NCCL_LIBRARY is not set");
    List<Process> ranks = new ArrayList<>();
    try (Rendezvous meeting = Rendezvous.create()) {
      for (int rank = 0; rank < size; rank++) {
        ProcessBuilder launch =
            new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-cp",
                System.getProperty("java.class.path"),
                GpuProcessesTest.class.getName(),
                scenario.name(),
                transport.name(),
                meeting.toString(),
                String.valueOf(rank),
                String.valueOf(size));
        // NCCL takes several ranks on one GPU only if they seem to be on different hosts.
        launch
            .environment()
            .putAll(
                Map.of(
                    "NCCL_HOSTID", "host" + rank,
                    "NCCL_SOCKET_IFNAME", "lo",
                    "NCCL_IB_DISABLE", "1"));
        launch.redirectErrorStream(true).redirectOutput(logs.resolve(rank + ".log").toFile());
        ranks.add(launch.start());
      }
      for (int rank = 0; rank < size; rank++) {
        boolean hasEnded = ranks.get(rank).waitFor(120, SECONDS);
        assertThat(hasEnded ? ranks.get(rank).exitValue() : -1)
            .as("rank %d, which said: %s", rank, Files.readString(logs.resolve(rank + ".log")))
            .isEqualTo(scenario == Scenario.DEATH && rank == 1 ? KILLED : 0);
      }
    } finally {
      ranks.forEach(Process::destroyForcibly);
    }
  }

  /** One rank. With a scenario and a transport alone, it joins as its launcher says. */
  public static void main(String[] arguments) {
    Transport transport = Transport.valueOf(arguments[1]);
    Communicator.Builder builder =
        arguments.length == 2
            ? Communicator.builder()
            : Communicator.builder(Rendezvous.parse(arguments[2]))
                .rank(Integer.parseInt(arguments[3]), Integer.parseInt(arguments[4]));
    try (GpuRank self = new GpuRank(builder.transport(transport).timeout(Duration.ofSeconds(20)))) {
      GpuChecks checks = new GpuChecks(self, transport != Transport.AUTO);
      switch (Scenario.valueOf(arguments[0])) {
        case BITS -> {
          checks.everyAccumulator(1, 100_001);
          checks.otherArithmetic();
          checks.reduceAndScatter(777);
          checks.wires(7001);
          checks.movement(0, 300_001);
          checks.buffersThatComeAndGo();
          if (hasNccl()) {
            checks.ncclsOwnReduction();
          }
        }
        case BRIEF -> checks.brief();
        case DEATH -> loseRankOne(self);
        case DISAGREEMENT -> assertFails(self, 1 + self.world.rank(), "the ranks disagree");
      }
    }
  }

  private static boolean hasNccl() {
    return System.getenv("NARROWCAST_NCCL_LIBRARY") != null;
  }

  private static void loseRankOne(GpuRank self) {
    if (self.world.rank() != 1) {
      assertFails(self, 1 << 22, "rank 1");
      return;
    }
    try (Tensor data = Tensor.zeros(FLOAT32, GPU, 1 << 22)) {
      for (int call = 0; call < 10; call++) {
        self.world.allReduce(data, Reduction.sum());
      }
      Runtime.getRuntime().halt(KILLED);
    }
  }

  private static void assertFails(GpuRank self, int count, String words) {
    try (Tensor data = Tensor.zeros(FLOAT32, GPU, count)) {
      assertThatThrownBy(
              () -> {
                for (int call = 0; call < 20; call++) {
                  self.world.allReduce(data, Reduction.sum());
                }
                self.stream.synchronize();
              })
          .isInstanceOf(CollectiveException.class)
          .hasMessageContaining(words)
          .hasMessageNotContaining("timed out");
    }
  }
}
