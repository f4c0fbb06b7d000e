package org.narrowcast.platform;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** For tests that start JVMs with an empty home folder, and so an empty cache of native code. */
abstract class FreshJvms {
  static final String JAVA = System.getProperty("java.home") + "/bin/java";
  static final String PROBES =
      Probe.class.getProtectionDomain().getCodeSource().getLocation().getPath();
  static final List<String> JARS =
      Arrays.stream(System.getProperty("java.class.path").split(":", -1))
          .filter(jar -> jar.matches(".*/(narrowcast-\\d|javacpp|gson)[^/]*\\.jar"))
          .toList();
  static final String ALL = String.join(":", JARS) + ":" + PROBES;

  @TempDir Path home;

  /** This JDK, and every later one that is installed beside it. */
  static List<String> jvms() throws IOException {
    List<String> found = new ArrayList<>();
    try (Stream<Path> siblings = Files.list(Path.of(System.getProperty("java.home")).getParent())) {
      for (Path jdk : siblings.toList()) {
        Path release = jdk.resolve("release");
        if (Files.exists(release)
            && Files.readString(release).matches("(?s).*JAVA_VERSION=\"[2-9]\\d.*")) {
          found.add(jdk.toRealPath() + "/bin/java");
        }
      }
    }
    return Stream.concat(Stream.of(JAVA), found.stream()).distinct().toList();
  }

  @BeforeEach
  void requireJars() {
    assumeTrue(
        JARS.stream().anyMatch(jar -> jar.contains("-linux-")), "the jars are packaged later");
  }

  String run(String java, String... arguments) throws Exception {
    return outputOf(start(List.of(), java, arguments));
  }

  Process start(List<String> prefix, String java, String... arguments) throws IOException {
    List<String> command = new ArrayList<>(prefix);
    command.addAll(List.of(java, "-XX:TieredStopAtLevel=1", "-Duser.home=" + home));
    command.addAll(List.of(arguments));
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().remove("JAVA_TOOL_OPTIONS");
    return builder.start();
  }

  static String outputOf(Process process) throws Exception {
    try {
      assertThat(process.waitFor(60, TimeUnit.SECONDS)).as("the JVM ended").isTrue();
      return new String(process.getInputStream().readAllBytes(), UTF_8);
    } finally {
      process.destroyForcibly();
    }
  }
}
