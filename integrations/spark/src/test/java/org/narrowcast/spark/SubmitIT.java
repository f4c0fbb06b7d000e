package org.narrowcast.spark;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SubmitIT {
  private static final byte E4M3_THREE_AND_A_HALF = 0x46;

  @Test
  void aUsersJarNeedsOnlyTheBundleInJars(@TempDir Path folder) throws Exception {
    Path jar = folder.resolve("user.jar");
    String entry = UserJob.class.getName().replace('.', '/') + ".class";
    try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar));
        InputStream in = UserJob.class.getResourceAsStream("/" + entry)) {
      out.putNextEntry(new JarEntry(entry));
      in.transferTo(out);
    }
    Path log = folder.resolve("log");

    Process submit =
        new ProcessBuilder(
                "../../scripts/local-spark-submit",
                "--jars=" + System.getProperty("bundle"),
                "--class=" + UserJob.class.getName(),
                "--conf=spark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1",
                "--conf=spark.scheduler.maxRegisteredResourcesWaitingTime=120s",
                jar.toString(),
                folder.toString())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    try {
      assertThat(submit.waitFor(3, MINUTES)).isTrue();
    } finally {
      submit.destroy();
    }

    assertThat(submit.exitValue()).as(Files.readString(log)).isZero();
    for (String file : new String[] {"0.safetensors", "1.safetensors"}) {
      assertThat(Files.readAllBytes(folder.resolve(file))).endsWith(E4M3_THREE_AND_A_HALF);
    }
  }
}
