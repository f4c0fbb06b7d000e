package org.narrowcast.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

class BenchTest {
  @Test
  void itStartsItsOwnRanksAndPrintsJson() throws Exception {
    String arguments = "bench all_gather -np 2 -b 1K -e 4k -f 4 -d bf16 --transport tcp --json";
    JsonObject report =
        JsonParser.parseString(outputOf(Run.command(List.of(arguments.split(" ", -1)))))
            .getAsJsonObject();
    assertThat(report.get("transport").getAsString()).isEqualTo("tcp");
    assertThat(report.getAsJsonArray("results")).hasSize(2);
    JsonObject last = report.getAsJsonArray("results").get(1).getAsJsonObject();
    assertThat(last.get("count").getAsLong()).isEqualTo(4096 / 2 / 2);
    assertThat(last.get("wrong").getAsLong()).isZero();
    double time = last.get("time_us").getAsDouble();
    assertThat(time).isBetween(last.get("min_us").getAsDouble(), last.get("max_us").getAsDouble());
    assertThat(last.get("busbw_gbps").getAsDouble()).isCloseTo(2.048 / time, within(1e-9));
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, disabledReason = "needs Debian's Open MPI")
  void itRunsUnderMpirun() throws Exception {
    assumeTrue(Files.exists(Path.of("/usr/bin/mpirun.openmpi")), "needs Open MPI");
    String arguments = "bench allreduce -b 2M -e 2M -f 2 -d fp16 -o sum -w 5 -n 20";
    List<String> command =
        new ArrayList<>(
            List.of("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-np", "4"));
    command.addAll(Run.command(List.of(arguments.split(" ", -1))));
    assertThat(outputOf(command))
        .contains("# ranks: 4")
        .containsPattern("\n +2097152 +1048576 +float16 +sum +-1( +[\\d.]+){5} +0\n");
  }

  @Test
  void wrongUsageIsRefusedBeforeAnyRankStarts() {
    Run.of("bench", "allredux").fails(2, "allreduce, reduce");
    Run.of("bench", "allreduce", "-np", "0").fails(2, "from 1 to 4096");
    Run.of("bench", "allreduce", "-b", "2M", "-e", "1M").fails(2, "more than -e");
    Run.of("bench", "allreduce", "-f", "1").fails(2, "-f is 1");
    Run.of("bench", "broadcast", "-np", "2", "-r", "2").fails(2, "0 to 1");
    Run.of("bench", "allreduce", "-d", "fp16", "--wire", "bf16").fails(2, "float32");
    Run.of("bench", "allreduce", "-np", "2", "-o", "bxor").fails(1, "float32 has no bitwise-xor");
    Run.of("bench", "allreduce", "-np", "2", "--algorithm", "best").fails(1, "allpairs");
    Run.of("bench", "allreduce", "-np", "2", "--wire", "int8/row").fails(1, "int8/128");
  }

  @Test
  void aSizePastTheMemoryIsAMessage() {
    Run.of("bench", "allreduce", "-b", "100T", "--json").fails(1, "out of memory");
  }

  private static String outputOf(List<String> command) throws IOException, InterruptedException {
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.environment().put("NARROWCAST_TIMEOUT", "60");
    Process process = builder.start();
    process.getOutputStream().close();
    String out = new String(process.getInputStream().readAllBytes(), UTF_8);
    String err =
        new String(new BufferedInputStream(process.getErrorStream()).readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(err).isZero();
    return out;
  }
}
