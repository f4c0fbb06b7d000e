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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Each test starts JVMs with an empty home folder, and so an empty cache of native code. */
class LoadingTest {
  private static final String SUMS = "[6.0][6.0]\n";
  private static final String JAVA = System.getProperty("java.home") + "/bin/java";
  private static final String PROBE = Probe.class.getName();
  private static final String PROBES =
      Probe.class.getProtectionDomain().getCodeSource().getLocation().getPath();
  private static final List<String> JARS =
      Arrays.stream(System.getProperty("java.class.path").split(":", -1))
          .filter(jar -> jar.matches(".*/(narrowcast-\\d|javacpp|gson)[^/]*\\.jar"))
          .toList();
  private static final String ALL = String.join(":", JARS) + ":" + PROBES;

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

  @ParameterizedTest
  @MethodSource("jvms")
  void onTheClassPathItIsCleanUnderCheckedJni(String java) throws Exception {
    assertThat(
            run(
                java,
                "-Xcheck:jni",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                ALL,
                PROBE,
                "allreduce"))
        .isEqualTo(SUMS);
  }

  @ParameterizedTest
  @MethodSource("jvms")
  void asANamedModuleItIsCleanToo(String java) throws Exception {
    assertThat(
            run(
                java,
                "-Xcheck:jni",
                "--enable-native-access=org.narrowcast,org.bytedeco.javacpp",
                "--module-path",
                String.join(":", JARS),
                "--add-modules",
                "ALL-MODULE-PATH",
                "-cp",
                PROBES,
                PROBE,
                "allreduce"))
        .isEqualTo(SUMS);
  }

  @Test
  void twoSiblingClassLoadersEachLoadIt() throws Exception {
    assertThat(run(JAVA, "-cp", ALL, PROBE, "siblings", ALL)).isEqualTo(SUMS.repeat(3));
  }

  @Test
  void eightJvmsFillOneCacheAtOnce() throws Exception {
    List<Process> started = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      started.add(start(List.of(), JAVA, "-cp", ALL, PROBE, "allreduce"));
    }
    for (Process process : started) {
      assertThat(outputOf(process)).isEqualTo(SUMS);
    }
  }

  @Test
  void aHomeThatCannotBeWrittenIsNoObstacle() throws Exception {
    assertThat(
            run(
                JAVA,
                "-Duser.home=/proc/self",
                "-Djava.io.tmpdir=" + home,
                "-cp",
                ALL,
                PROBE,
                "allreduce"))
        .isEqualTo(SUMS);
  }

  @Test
  void aNoexecCacheNamesItsCure() throws Exception {
    List<String> noexec =
        List.of(
            "unshare",
            "-rm",
            "sh",
            "-c",
            "mount -t tmpfs -o noexec none \"$0\" && exec \"$@\"",
            home.toString());
    assumeTrue(start(noexec, JAVA, "-version").waitFor() == 0, "this user may not mount");
    assertThat(outputOf(start(noexec, JAVA, "-cp", ALL, PROBE, "refusal")))
        .contains("noexec", "-Dorg.bytedeco.javacpp.cachedir");
  }

  @Test
  void aMissingNativeJarIsNamedEachTime() throws Exception {
    String without =
        String.join(":", JARS.stream().filter(jar -> !jar.contains("-linux-")).toList());
    assertThat(run(JAVA, "-cp", without + ":" + PROBES, PROBE, "refusal"))
        .contains("448 is 126", "attempt 1", "org.narrowcast:narrowcast-platform");
  }

  @ParameterizedTest
  @CsvSource({"Mac OS X, aarch64, macosx-arm64", "Windows 11, amd64, windows-x86_64"})
  void anotherSystemIsToldWhichExist(String system, String processor, String platform)
      throws Exception {
    assertThat(
            run(
                JAVA,
                "-Dos.name=" + system,
                "-Dos.arch=" + processor,
                "-cp",
                ALL,
                PROBE,
                "refusal"))
        .contains("448 is 126", "linux-x86_64 and linux-arm64, not for " + platform);
  }

  @Test
  void tensorsAreNotLimitedByTheHeap() throws Exception {
    assertThat(run(JAVA, "-Xmx64m", "-cp", ALL, PROBE, "gigabyte")).isEqualTo(SUMS);
  }

  @Test
  void leakCheckingReportsWhereAForgottenTensorWasMade() throws Exception {
    assertThat(run(JAVA, "-Dnarrowcast.leakCheck=true", "-cp", ALL, PROBE, "leak"))
        .contains("Tensor(bfloat16 [42] on cpu) was never closed", "Probe.leak")
        .doesNotContain("[7]");
  }

  private String run(String java, String... arguments) throws Exception {
    return outputOf(start(List.of(), java, arguments));
  }

  private Process start(List<String> prefix, String java, String... arguments) throws IOException {
    List<String> command = new ArrayList<>(prefix);
    command.addAll(List.of(java, "-XX:TieredStopAtLevel=1", "-Duser.home=" + home));
    command.addAll(List.of(arguments));
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().remove("JAVA_TOOL_OPTIONS");
    return builder.start();
  }

  private static String outputOf(Process process) throws Exception {
    try {
      assertThat(process.waitFor(60, TimeUnit.SECONDS)).as("the JVM ended").isTrue();
      return new String(process.getInputStream().readAllBytes(), UTF_8);
    } finally {
      process.destroyForcibly();
    }
  }
}
