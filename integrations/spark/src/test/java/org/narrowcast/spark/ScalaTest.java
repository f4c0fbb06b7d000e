package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ScalaTest {
  /** The compiler prints what it objects to. */
  @Test
  void lambdasNeedNoTypeAnnotations(@TempDir Path classes) {
    String[] arguments = {
      "-usejavacp", "-d", classes.toString(), "src/test/resources/Lambdas.scala"
    };

    assertThat(new scala.tools.nsc.MainClass().process(arguments)).isTrue();
    assertThat(classes.resolve("Lambdas.class")).exists();
  }
}
