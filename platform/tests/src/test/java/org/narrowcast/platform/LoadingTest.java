package org.narrowcast.platform;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class LoadingTest extends FreshJvms {
  private static final String SUMS = "[6.0][6.0]\n";
  private static final String PROBE = Probe.class.getName();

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
        .contains("448 is 126", "attempt 1", "org.narrowcast:narrowcast-platform")
        .contains("half is float16[bfloat16, bf16", "unknown type \"fp8\"", "e4m3fn, e5m2");
  }

  @ParameterizedTest
  @CsvSource({"Linux, ppc64le, linux-ppc64le", "Windows 11, aarch64, windows-arm64"})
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
        .contains("448 is 126", "macosx-x86_64, windows-x86_64, but not for " + platform);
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
}
