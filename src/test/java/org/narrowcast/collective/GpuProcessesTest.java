package org.narrowcast.collective;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.narrowcast.DataType.FLOAT32;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.testing.NeedsGpu;

/** Ranks as processes, on one host and, where NARROWCAST_NCCL_LIBRARY names NCCL, on several. */
@NeedsGpu
class GpuProcessesTest {
  private static final int KILLED = 9;

  enum Scenario {
    BITS,
    BRIEF,
    WITHOUT_PEER_ACCESS,
    PARTIAL_SUMS,
    BYTES,
    WIRES,
    NCCL_DOES_NOT_BLOCK,
    NCCL_FAILS_ON_ONE_RANK,
    DEATH,
    DISAGREEMENT
  }

  @ParameterizedTest
  @CsvSource({
    "BITS, AUTO, aa",
    "BITS, AUTO, aaa",
    "WITHOUT_PEER_ACCESS, AUTO, aaa",
    "BITS, NCCL, aa",
    "BITS, AUTO, abab",
    "BYTES, AUTO, aabb",
    "PARTIAL_SUMS, AUTO, abbcc",
    "WIRES, TCP, aab",
    "NCCL_DOES_NOT_BLOCK, AUTO, ab",
    "NCCL_FAILS_ON_ONE_RANK, AUTO, ab",
    "DEATH, AUTO, aaa",
    "DEATH, AUTO, aab",
    "DISAGREEMENT, AUTO, aa",
    "DISAGREEMENT, NCCL, aa",
    "DISAGREEMENT, AUTO, aab"
  })
  void everyRankPasses(Scenario scenario, Transport transport, String hosts, @TempDir Path logs)
      throws Exception {
    assumeTrue(!needsNccl(transport, hosts) || hasNccl(), "NARROWCAST_NCCL_LIBRARY is not set");
    int size = hosts.length();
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
                hosts);
        Map<String, String> environment = launch.environment();
        if (size > Device.cudaCount()) {
          // NCCL takes several ranks on one GPU only if they seem to be on different hosts.
          environment.putAll(
              Map.of(
                  "NCCL_HOSTID", "host" + rank,
                  "NCCL_SOCKET_IFNAME", "lo",
                  "NCCL_IB_DISABLE", "1"));
        }
        environment.putAll(variablesOf(scenario, rank));
        launch.redirectErrorStream(true).redirectOutput(logs.resolve(rank + ".log").toFile());
        ranks.add(launch.start());
      }
      for (int rank = 0; rank < size; rank++) {
        boolean hasEnded = ranks.get(rank).waitFor(120, SECONDS);
        assertThat(hasEnded ? ranks.get(rank).exitValue() : -1)
            .as("rank %d, which said: %s", rank, Files.readString(logs.resolve(rank + ".log")))
            .isEqualTo(scenario == Scenario.DEATH && rank == 1 ? KILLED : 0);
      }
      if (scenario == Scenario.WITHOUT_PEER_ACCESS) {
        assertThat(logs.resolve("0.log")).content().contains("through the host's memory");
      }
    } finally {
      ranks.forEach(Process::destroyForcibly);
    }
  }

  private static Map<String, String> variablesOf(Scenario scenario, int rank) {
    return switch (scenario) {
      case WITHOUT_PEER_ACCESS -> Map.of("NCCL_P2P_DISABLE", "1", "NARROWCAST_LOG", "cuda=info");
      case NCCL_DOES_NOT_BLOCK -> Map.of("NCCL_COMM_BLOCKING", "0");
      case NCCL_FAILS_ON_ONE_RANK -> Map.of("NCCL_SOCKET_IFNAME", rank == 1 ? "missing" : "lo");
      default -> Map.of();
    };
  }

  /** One rank. With a scenario and a transport alone, it joins as {@code narrowcast run} says. */
  public static void main(String[] arguments) {
    Transport transport = Transport.valueOf(arguments[1]);
    boolean isLaunched = arguments.length == 2;
    int rank = Integer.parseInt(isLaunched ? System.getenv("NARROWCAST_RANK") : arguments[3]);
    String hosts = isLaunched ? "a" : arguments[4];
    Communicator.Builder builder =
        isLaunched
            ? Communicator.builder()
            : Communicator.builder(Rendezvous.parse(arguments[2]))
                .rank(rank, hosts.length())
                .hostId(hosts.substring(rank, rank + 1));
    builder.transport(transport).timeout(Duration.ofSeconds(20));
    Scenario scenario = Scenario.valueOf(arguments[0]);
    if (scenario == Scenario.NCCL_FAILS_ON_ONE_RANK) {
      assertThatThrownBy(() -> new GpuRank(builder, rank).close())
          .hasMessageContaining("on rank 1, joining failed in NCCL");
      return;
    }
    try (GpuRank self = new GpuRank(builder, rank)) {
      GpuChecks checks = new GpuChecks(self, needsNccl(transport, hosts));
      switch (scenario) {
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
        case BRIEF, WITHOUT_PEER_ACCESS -> checks.brief();
        case PARTIAL_SUMS -> {
          checks.partialSumsThatSpill();
          checks.reduceAndScatter(1, 70_001);
          checks.oneWire(70_001);
        }
        case BYTES -> checks.bytesBetweenHosts();
        case WIRES, NCCL_DOES_NOT_BLOCK -> checks.oneWire(70_001);
        case DEATH -> loseRankOne(self);
        case DISAGREEMENT -> assertFails(self, 1 + self.world.rank(), "the ranks disagree");
        case NCCL_FAILS_ON_ONE_RANK -> throw new AssertionError("it cannot have opened");
      }
    }
  }

  private static boolean needsNccl(Transport transport, String hosts) {
    return transport != Transport.AUTO || hosts.chars().distinct().count() > 1;
  }

  private static boolean hasNccl() {
    return System.getenv("NARROWCAST_NCCL_LIBRARY") != null;
  }

  /** The others queue calls that rank 1 never makes, so those must not count as finished. */
  private static void loseRankOne(GpuRank self) {
    int rank = self.world.rank();
    try (Tensor data = Tensor.zeros(FLOAT32, self.gpu, 1 << 22)) {
      for (int call = 0; call < 10; call++) {
        self.world.allReduce(data, Reduction.sum());
      }
      self.stream.synchronize();
      self.world.barrier();
      if (rank == 1) {
        LockSupport.parkNanos(MILLISECONDS.toNanos(500)); // While the others queue their calls.
        Runtime.getRuntime().halt(KILLED);
      }
      assertThatThrownBy(
              () -> {
                for (int call = 0; call < 3 + rank; call++) {
                  self.world.allReduce(data, Reduction.sum());
                }
                self.stream.synchronize();
              })
          .isInstanceOfSatisfying(
              CollectiveException.class, e -> assertThat(e.failedRanks()).containsExactly(1))
          .hasMessageContaining("rank 1")
          .hasMessageNotContaining("timed out");
    }
    try (Communicator survivors = self.world.shrink();
        Tensor one = Tensor.of(1 + rank);
        Tensor data = one.to(self.gpu)) {
      assertThat(survivors.formerRanks()).containsExactly(0, 2);
      long[] finished = survivors.finishedCalls();
      assertThat(finished[0]).isEqualTo(finished[1]);
      survivors.allReduce(data, Reduction.sum());
      assertThat(data.toFloatArray()).containsExactly(4);
    }
  }

  private static void assertFails(GpuRank self, int count, String words) {
    try (Tensor data = Tensor.zeros(FLOAT32, self.gpu, count)) {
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
