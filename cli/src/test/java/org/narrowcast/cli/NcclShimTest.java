package org.narrowcast.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Comparator.comparingDouble;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.narrowcast.Device;

@Timeout(120)
@EnabledOnOs(value = OS.LINUX, disabledReason = "the shim is for Linux")
class NcclShimTest {
  @TempDir Path folder;

  /** Runs a program as a user would after the printed line, and returns its output. */
  private static String runAfter(String line, List<String> program) throws Exception {
    List<String> command = new ArrayList<>(List.of("sh", "-c", line + "exec \"$@\"", "-"));
    command.addAll(program);
    ProcessBuilder launch = new ProcessBuilder(command);
    // The shim stands alone here: real NCCL refuses one process's ranks on one GPU.
    launch.environment().remove("NARROWCAST_NCCL_LIBRARY");
    Process process = launch.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    try {
      String output = new String(process.getInputStream().readAllBytes(), UTF_8);
      assertThat(process.waitFor()).as(output).isZero();
      return output;
    } finally {
      process.destroyForcibly();
    }
  }

  @Test
  void thePrintedLineLoadsTheWrittenFiles() throws Exception {
    Path shim = folder.toRealPath().resolve("user's(shim)");
    Run.of("nccl-shim", shim).succeeds();
    String line = Run.of("nccl-shim", shim).succeeds();

    assertThat(shim.toFile().list())
        .containsExactlyInAnyOrder("libnccl.so.2", "libnarrowcast.so", "narrowcast_nccl.h");
    assertThat(runAfter(line, List.of("cat", "/proc/self/maps")))
        .contains(shim + "/libnccl.so.2", shim + "/libnarrowcast.so");
  }

  @Test
  void usingTheLibraryDoesNotLoadTheShim() throws IOException {
    Run.of("info").succeeds();
    assertThat(Files.readString(Path.of("/proc/self/maps")))
        .contains("libnarrowcast.so")
        .doesNotContain("nccl/libnccl.so.2");
  }

  @Test
  void aPathThatCannotBePreloadedIsRefused() {
    Run.of("nccl-shim", folder.resolve("my shim")).fails(2, "no space");
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void realNcclIsNotReplaced() throws IOException {
    Path real = Files.writeString(folder.resolve("libnccl.so.2"), "precious");
    Run.of("nccl-shim", folder).fails(1, "may be NVIDIA's");
    assertThat(real).hasContent("precious");
  }

  @Test
  @Tag("gpu")
  void bytedecosPresetSumsE4m3b15AndRoundsOnce() throws Exception {
    assumeTrue(Device.cudaCount() > 0, "there is no GPU");
    int ranks = 3;
    int count = 4099;
    Random random = new Random(1);
    double[] sums = new double[count];
    List<String> program = java(PresetAllReduce.class);
    for (int rank = 0; rank < ranks; rank++) {
      byte[] codes = new byte[count];
      for (int i = 0; i < count; i++) {
        codes[i] = (byte) (random.nextInt(0x40, 0x68) | (random.nextBoolean() ? 0x80 : 0));
        sums[i] += valueOf(codes[i]);
      }
      program.add(HexFormat.of().formatHex(codes));
    }
    byte[] expected = new byte[count];
    for (int i = 0; i < count; i++) {
      expected[i] = nearestCode(sums[i]);
    }

    assertThat(runAfter(Run.of("nccl-shim", folder).succeeds(), program).lines())
        .hasSize(ranks)
        .containsOnly(HexFormat.of().formatHex(expected));
  }

  @Test
  @Tag("gpu")
  void theLibraryRefusesTheShimAsItsTransport() throws Exception {
    assumeTrue(Device.cudaCount() > 0, "there is no GPU");
    Run.of("nccl-shim", folder).succeeds();
    List<String> bench = java(Main.class);
    bench.addAll(
        List.of("bench allreduce -np 2 --threads --device cuda --transport nccl".split(" ")));
    ProcessBuilder launch = new ProcessBuilder(bench).redirectErrorStream(true);
    launch.environment().put("NARROWCAST_NCCL_LIBRARY", folder.resolve("libnccl.so.2").toString());
    Process process = launch.start();
    try {
      assertThat(new String(process.getInputStream().readAllBytes(), UTF_8))
          .contains("is Narrowcast's own shim, and real NCCL is needed");
      assertThat(process.waitFor()).isEqualTo(1);
    } finally {
      process.destroyForcibly();
    }
  }

  private static List<String> java(Class<?> main) {
    return new ArrayList<>(
        List.of(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-cp",
            System.getProperty("java.class.path"),
            main.getName()));
  }

  private static double valueOf(int code) {
    int exponent = (code >> 3) & 15;
    double size = Math.scalb((code & 7) / 8.0 + Math.min(exponent, 1), Math.max(exponent, 1) - 15);
    return (code & 0x80) == 0 ? size : -size;
  }

  /** Ties go to the even code. */
  private static byte nearestCode(double value) {
    int magnitude =
        IntStream.range(0, 0x78)
            .boxed()
            .min(
                comparingDouble((Integer code) -> Math.abs(valueOf(code) - Math.abs(value)))
                    .thenComparingInt(code -> code % 2))
            .orElseThrow();
    return (byte) (value < 0 ? magnitude | 0x80 : magnitude);
  }
}
