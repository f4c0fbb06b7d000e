package org.narrowcast.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.api.Test;
import org.narrowcast.cli.text.Progress;

class ProgressTest {
  @Test
  void longWorkDrawsABarAndErasesIt() throws InterruptedException {
    StringWriter terminal = new StringWriter();
    try (Progress progress = new Progress(new PrintWriter(terminal), "Writing", 4_000_000)) {
      Thread.sleep(600);
      progress.advance(1_000_000);
      progress.advance(3_000_000);
    }
    assertThat(terminal.toString())
        .contains("\rWriting 100%")
        .doesNotContain("\n")
        .endsWith("  \r");
  }
}
