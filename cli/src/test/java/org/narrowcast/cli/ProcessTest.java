package org.narrowcast.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** What only a real process shows: signals, limits and exit statuses. */
@Timeout(120)
@DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs signals and ulimit")
class ProcessTest {
  @TempDir Path folder;
  private Path out;
  private List<String> longConversion;
  private Process process;

  @BeforeEach
  void prepare() throws IOException {
    out = Files.writeString(folder.resolve("out.npy"), "precious");
    Path in = folder.resolve("in.bin");
    try (RandomAccessFile sparse = new RandomAccessFile(in.toFile(), "rw")) {
      sparse.setLength(64L << 30);
    }
    longConversion = Run.command("convert", in, out, "--from", "float128", "--to", "e5m2");
  }

  @AfterEach
  void stop() {
    if (process != null) {
      process.destroyForcibly();
    }
  }

  private void assertNothingChanged() {
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder("in.bin", "out.npy");
    assertThat(out).hasContent("precious");
  }

  /** SIGTERM ends a JVM as Ctrl-C does, and unlike SIGINT is not ignored in a background job. */
  @Test
  void aSignalLeavesTheOldOutputAndNothingElse() throws Exception {
    process = new ProcessBuilder(longConversion).inheritIO().start();
    while (process.isAlive() && folder.toFile().list().length < 3) {
      Thread.sleep(10);
    }
    process.destroy();
    assertThat(process.waitFor()).isEqualTo(128 + 15);
    assertNothingChanged();
  }

  @Test
  void aWriteThatFailsHalfwayLeavesTheOldOutputAndNothingElse() throws Exception {
    List<String> limited =
        new ArrayList<>(List.of("bash", "-c", "ulimit -f 32768; exec \"$@\"", "-"));
    limited.addAll(longConversion);
    process = new ProcessBuilder(limited).start();
    String err = new String(process.getErrorStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).isEqualTo(1);
    assertThat(err).startsWith("narrowcast: " + out + ": cannot be written").hasLineCount(1);
    assertNothingChanged();
  }
}
