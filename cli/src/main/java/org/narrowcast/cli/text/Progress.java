package org.narrowcast.cli.text;

import java.io.PrintWriter;
import java.time.Duration;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;
import org.jspecify.annotations.Nullable;
import org.narrowcast.cli.os.Terminal;

/** A progress bar that appears once work has proved long, and is erased when it ends. */
public final class Progress implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofMillis(500);
  private static final int WIDTH = 78;

  private final @Nullable PrintWriter terminal;
  private final String task;
  private final long total;
  private final long start = System.nanoTime();
  private @Nullable ProgressBar bar;
  private long done;

  /** {@code total} counts values. With no terminal, nothing is shown. */
  public Progress(@Nullable PrintWriter terminal, String task, long total) {
    this.terminal = terminal;
    this.task = task;
    this.total = total;
  }

  /** Returns {@code err} if standard error is a terminal. */
  public static @Nullable PrintWriter ifTerminal(PrintWriter err) {
    return Terminal.showsErrors() ? err : null;
  }

  /** Counts values as done. Any thread may call it. */
  public synchronized void advance(long values) {
    done += values;
    Duration elapsed = Duration.ofNanos(System.nanoTime() - start);
    if (bar != null) {
      bar.stepTo(done);
    } else if (terminal != null && elapsed.compareTo(PATIENCE) > 0 && done < total) {
      bar =
          new ProgressBarBuilder()
              .setTaskName(task)
              .setInitialMax(total)
              .startsFrom(done, elapsed)
              .setUnit("M values", 1_000_000)
              .setStyle(ProgressBarStyle.ASCII)
              .setUpdateIntervalMillis(200)
              .setConsumer(new DelegatingProgressBarConsumer(this::draw, WIDTH))
              .build();
    }
  }

  private void draw(String line) {
    if (terminal != null) {
      terminal.print("\r" + line);
      terminal.flush();
    }
  }

  @Override
  public synchronized void close() {
    if (bar != null) {
      bar.close();
      draw(" ".repeat(WIDTH) + "\r");
    }
  }
}
