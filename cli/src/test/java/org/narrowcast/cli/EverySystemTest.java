package org.narrowcast.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.narrowcast.cli.Checkpoint.numbers;
import static org.narrowcast.cli.Checkpoint.values;

import java.io.BufferedReader;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.AclEntry;
import java.nio.file.attribute.AclEntryPermission;
import java.nio.file.attribute.AclEntryType;
import java.nio.file.attribute.AclFileAttributeView;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.io.TensorFile;

/** What Windows and macOS do in other ways than Linux, tested with no shell. */
@Timeout(80)
class EverySystemTest {
  private static final String JAVA =
      Path.of(System.getProperty("java.home"), "bin", "java").toString();

  @TempDir Path folder;
  private final List<ProcessHandle> started = new ArrayList<>();

  /** A rank. It writes its arguments to a file, or starts a child and waits for its input's end. */
  static final class Program {
    private Program() {}

    static List<String> command(String... arguments) {
      List<String> words =
          new ArrayList<>(List.of(JAVA, "-cp", System.getProperty("java.class.path")));
      words.add(Program.class.getName());
      words.addAll(List.of(arguments));
      return words;
    }

    public static void main(String[] arguments) throws Exception {
      switch (arguments[0]) {
        case "echo" -> Files.write(Path.of(arguments[1]), List.of(arguments));
        case "parent" -> {
          Process child = new ProcessBuilder(command("child")).start();
          System.out.println(ProcessHandle.current().pid() + " " + child.pid());
          System.in.read();
          if (System.getenv("NARROWCAST_RANK").equals("0")) {
            System.exit(7);
          }
          Thread.sleep(100_000);
        }
        default -> Thread.sleep(100_000);
      }
    }
  }

  @AfterEach
  void stop() {
    started.forEach(ProcessHandle::destroyForcibly);
  }

  @ParameterizedTest
  @ValueSource(strings = {"safetensors", "npz", "npy"})
  void aFileIsReplacedByItsOwnConversionUnderSpacesAndAccents(String extension) throws IOException {
    assumeTrue(Charset.forName(System.getProperty("sun.jnu.encoding")).newEncoder().canEncode('é'));
    Path source =
        new Checkpoint()
            .with("w", "float32", numbers(1.0625, 3))
            .save(folder.resolve("in.safetensors"));
    Path place = Files.createDirectory(folder.resolve("mes modèles"));
    Path file = place.resolve("été 1." + extension);
    Run.of("convert", source, file, "--to", "float64").succeeds();
    Run.of("convert", file, file, "--to", "int8").succeeds();
    Run.of("reduce", file, file, "--out", file).succeeds();
    try (TensorFile result = TensorFile.open(file)) {
      assertThat(values(file, result.entries().get(0).name())).containsExactly(2, 6);
    }
    assertThat(place.toFile().listFiles()).containsExactly(file.toFile());
  }

  @Test
  @EnabledOnOs(OS.WINDOWS)
  void aReplacedFileKeepsItsAccessList() throws IOException {
    Path file =
        new Checkpoint().with("w", "float32", numbers(1)).save(folder.resolve("w.safetensors"));
    AclFileAttributeView view = Files.getFileAttributeView(file, AclFileAttributeView.class);
    List<AclEntry> usual = view.getAcl();
    view.setAcl(
        List.of(
            AclEntry.newBuilder()
                .setType(AclEntryType.ALLOW)
                .setPrincipal(view.getOwner())
                .setPermissions(AclEntryPermission.values())
                .build()));
    List<AclEntry> own = view.getAcl();
    assertThat(own).isNotEqualTo(usual);
    Run.of("convert", file, file, "--to", "float16").succeeds();
    assertThat(view.getAcl()).isEqualTo(own);
  }

  @Test
  void aRankGetsItsArgumentsAsTyped() throws IOException {
    Path log = folder.resolve("a log");
    String[] words = {
      "echo", log.toString(), "*", "a b", "", "say \"hi\"", "\"", "a\\\"b", "c:\\a b\\", "*\\"
    };
    Run.of("run", "-np", 1, "--", Program.command(words)).succeeds();
    assertThat(Files.readAllLines(log)).containsExactly(words);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void ranksAndTheirChildrenEndWithAFailedRankOrAKilledLauncher(boolean kills) throws Exception {
    Process launcher =
        new ProcessBuilder(Run.command("run", "-np", 2, "--", Program.command("parent")))
            .redirectError(Redirect.DISCARD)
            .start();
    BufferedReader out = launcher.inputReader(UTF_8);
    for (int rank = 0; rank < 2; rank++) {
      for (String pid : out.readLine().split(" ", -1)) {
        started.add(ProcessHandle.of(Long.parseLong(pid)).orElseThrow());
      }
    }
    // Long enough for the watchdog to look around.
    Thread.sleep(4000);
    if (kills) {
      launcher.toHandle().destroyForcibly();
    } else {
      launcher.getOutputStream().close();
      assertThat(launcher.waitFor()).isEqualTo(1);
    }
    // A zombie is alive, and has no program.
    while (started.stream()
        .anyMatch(process -> process.isAlive() && process.info().command().isPresent())) {
      Thread.sleep(50);
    }
  }

  @Test
  @DisabledOnOs(OS.LINUX)
  void whatStaysWithLinuxSaysSo() throws IOException {
    Run.of("nccl-shim", folder).fails(1, "needs Linux");
    Path file =
        new Checkpoint().with("w", "float32", numbers(1)).save(folder.resolve("w.safetensors"));
    Run.of("convert", file, file, "--to", "float16", "--device", "cuda")
        .fails(1, "GPUs need Linux");
  }
}
