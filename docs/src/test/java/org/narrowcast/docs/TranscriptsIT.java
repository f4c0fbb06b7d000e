package org.narrowcast.docs;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs each {@code console} block, which is one command after a {@code $} and then its output. In
 * that, {@code ...} stands for the rest of a line.
 */
@Timeout(180)
class TranscriptsIT {
  private static final Path JAR = Path.of("cli/target/narrowcast-cli.jar");

  @TempDir Path folder;

  static Stream<Block> transcripts() throws IOException {
    return Page.all().stream().flatMap(page -> page.blocks("console"));
  }

  @ParameterizedTest
  @MethodSource("transcripts")
  void printsWhatThePageShows(Block transcript) throws Exception {
    layOutCheckout(Page.read(transcript.page()));
    String[] parts = transcript.text().substring("$ ".length()).split("(?<!\\\\)\n", 2);
    String expected =
        Stream.of(parts[1].split("\\.\\.\\.", -1)).map(Pattern::quote).collect(joining(".*"));
    assertThat(outputOf(parts[0])).as(transcript.toString()).matches(expected);
  }

  /** The launcher would start a build inside this one, so a script that only runs stands in. */
  private void layOutCheckout(Page page) throws IOException {
    try (Stream<Path> gradients = Files.list(Path.of("examples/gradients"))) {
      for (Path file : Stream.concat(Stream.of(JAR), gradients).toList()) {
        Files.createDirectories(folder.resolve(file).getParent());
        Files.copy(file, folder.resolve(file));
      }
    }
    Path launcher = folder.resolve("narrowcast");
    Files.writeString(launcher, "#!/bin/sh\nexec java -jar " + JAR + " \"$@\"\n");
    assertThat(launcher.toFile().setExecutable(true)).isTrue();
    for (Block code : page.blocks("java").toList()) {
      if (code.className().isPresent()) {
        Files.writeString(folder.resolve(code.className().get() + ".java"), code.text());
      }
    }
  }

  private String outputOf(String command) throws IOException, InterruptedException {
    Path out = folder.resolve("stdout");
    Path err = folder.resolve("stderr");
    ProcessBuilder shell = new ProcessBuilder("sh", "-c", "exec " + command);
    String jdk = Path.of(System.getProperty("java.home"), "bin").toString();
    shell.environment().put("PATH", jdk + File.pathSeparator + System.getenv("PATH"));
    Process process =
        shell
            .directory(folder.toFile())
            .redirectOutput(out.toFile())
            .redirectError(err.toFile())
            .start();
    try {
      assertThat(process.waitFor()).as(Files.readString(err)).isZero();
      return Files.readString(out);
    } finally {
      process.destroy();
    }
  }
}
