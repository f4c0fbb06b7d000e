package org.narrowcast.cuda;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.bytedeco.cuda.global.nccl.NCCL_UNIQUE_ID_BYTES;
import static org.bytedeco.cuda.global.nccl.ncclCommInitRank;
import static org.bytedeco.cuda.global.nccl.ncclGetUniqueId;
import static org.narrowcast.cuda.CudaTest.GPU;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.io.TempDir;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

@Tag("gpu")
@EnabledIf("org.narrowcast.cuda.CudaTest#hasGpu")
@EnabledIfEnvironmentVariable(named = "NARROWCAST_NCCL_LIBRARY", matches = ".+")
class NcclTest {
  @Test
  void createdAndAdoptedCommunicatorsReduceATypeThatNcclLacks(@TempDir Path logs) throws Exception {
    List<Process> ranks = new ArrayList<>();
    try (Rendezvous meeting = Rendezvous.create()) {
      for (int rank = 0; rank < 2; rank++) {
        ProcessBuilder launch =
            new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-cp",
                System.getProperty("java.class.path"),
                NcclTest.class.getName(),
                meeting.toString(),
                String.valueOf(rank));
        // NCCL takes several ranks on one GPU only if they seem to be on different hosts.
        launch.environment().put("NCCL_HOSTID", "host" + rank);
        launch.environment().put("NCCL_SOCKET_IFNAME", "lo");
        launch.environment().put("NCCL_IB_DISABLE", "1");
        launch.redirectErrorStream(true).redirectOutput(logs.resolve(rank + ".log").toFile());
        ranks.add(launch.start());
      }
      for (int rank = 0; rank < 2; rank++) {
        boolean hasEnded = ranks.get(rank).waitFor(40, SECONDS);
        assertThat(hasEnded ? ranks.get(rank).exitValue() : -1)
            .as("rank %d, which said: %s", rank, Files.readString(logs.resolve(rank + ".log")))
            .isZero();
      }
    } finally {
      ranks.forEach(Process::destroyForcibly);
    }
  }

  /** One rank. */
  public static void main(String[] arguments) {
    int rank = Integer.parseInt(arguments[1]);
    Communicator.Builder builder =
        Communicator.builder(Rendezvous.parse(arguments[0]))
            .rank(rank, 2)
            .timeout(Duration.ofSeconds(20));
    ncclComm comm = new ncclComm();
    try (Communicator world = Nccl.open(builder, GPU);
        ncclUniqueId id = new ncclUniqueId();
        Tensor bytes =
            Tensor.wrap(id.internal().capacity(NCCL_UNIQUE_ID_BYTES).asBuffer(), DataType.UINT8)) {
      assertSums(world);
      assertThat(rank == 0 ? ncclGetUniqueId(id) : 0).isZero();
      world.broadcast(bytes, 0);
      assertThat(ncclCommInitRank(comm, 2, id, rank)).isZero();
    }
    assertThatThrownBy(() -> Nccl.adopt(comm, (String) null))
        .hasMessageContaining(rank == 0 ? "host" : "rank 0 cannot host");
    try (Communicator world = Nccl.adopt(comm, "127.0.0.1")) {
      assertThat(world.rank()).isEqualTo(rank);
      assertSums(world);
    }
  }

  private static void assertSums(Communicator world) {
    try (Tensor data = Tensor.zeros(DataType.FLOAT8_E4M3B15, GPU, 2)) {
      data.copyFrom(new float[] {0.25f, world.rank() - 0.5f});
      world.allReduce(data, Reduction.sum().wide());
      assertThat(data.toFloatArray()).containsExactly(0.5f, 0);
    }
  }
}
