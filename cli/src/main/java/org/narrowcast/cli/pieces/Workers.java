package org.narrowcast.cli.pieces;

import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Device;
import org.narrowcast.cli.text.Progress;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.TensorFile;

/**
 * Runs tasks piece by piece on a few threads, so that reading, computing and writing overlap and
 * memory does not grow with the file. One thread takes the pieces in order.
 */
public record Workers(int threads, Device device, @Nullable PrintWriter terminal) {
  /** Small enough for a core's cache, and large enough to hide the cost of the calls. */
  static final long PIECE_VALUES = 1 << 18;

  private static final long LONG_RUN_VALUES = 1L << 30;

  /** More would only queue for the output file's lock. */
  private static final int MAX_THREADS = 8;

  /** What is done with each piece. */
  public interface Work {
    /** Several threads may call it at once, each with its own scratch. */
    void run(Piece piece, Scratch scratch) throws IOException;
  }

  /**
   * Work on {@code count} elements. A piece starts at each multiple of {@code period}, and the
   * others at multiples of {@code grain} from there.
   */
  public record Task(long count, long period, long grain, Work work) {
    /** Work whose pieces start at multiples of {@code grain}. */
    public Task(long count, long grain, Work work) {
      this(count, count, grain, work);
    }

    Piece pieceAt(long first) {
      long usual = Math.max(1, PIECE_VALUES / grain) * grain;
      return new Piece(first, Math.min(usual, period - first % period));
    }
  }

  /** Uses several threads, unless an input can be read only from start to end. */
  public static Workers reading(List<TensorFile> inputs, Device device, PrintWriter err) {
    boolean inOrder = inputs.stream().anyMatch(input -> input.format() == FileFormat.NPZ);
    return new Workers(inOrder ? 1 : threadLimit(), device, Progress.ifTerminal(err));
  }

  private static int threadLimit() {
    String asked = System.getenv().getOrDefault("NARROWCAST_THREADS", "").strip();
    int cores = Runtime.getRuntime().availableProcessors();
    return Math.min(MAX_THREADS, asked.matches("[1-9]\\d{0,5}") ? Integer.parseInt(asked) : cores);
  }

  /** Does all the tasks, or throws the first failure. The title is for the progress bar. */
  public void run(String title, List<Task> tasks) throws IOException {
    long total = tasks.stream().mapToLong(Task::count).sum();
    if (total >= LONG_RUN_VALUES) {
      // The JVM starts with a heap in proportion to the machine's memory, and lets the pieces'
      // garbage fill it. A full collection shrinks it to what is in use.
      System.gc();
    }
    try (Progress progress = new Progress(terminal, title, total)) {
      Queue queue = new Queue(tasks.iterator());
      List<CompletableFuture<Void>> others = new ArrayList<>();
      for (int i = 1; i < Math.min(threads, total / PIECE_VALUES); i++) {
        others.add(
            CompletableFuture.runAsync(
                () -> drain(queue, progress), work -> new Thread(work, title).start()));
      }
      drain(queue, progress);
      others.forEach(CompletableFuture::join);
      queue.rethrow();
    }
  }

  private void drain(Queue queue, Progress progress) {
    try (Scratch scratch = new Scratch(device)) {
      for (Step step = queue.next(); step != null; step = queue.next()) {
        scratch.reset();
        step.work().run(step.piece(), scratch);
        progress.advance(step.piece().count());
      }
    } catch (IOException | RuntimeException | Error e) {
      queue.fail(e);
    }
  }

  private record Step(Work work, Piece piece) {}

  /** Hands out pieces until the tasks end or one fails. */
  private static final class Queue {
    private final Iterator<Task> tasks;
    private @Nullable Task task;
    private long first;
    private @Nullable Throwable failure;

    Queue(Iterator<Task> tasks) {
      this.tasks = tasks;
    }

    synchronized @Nullable Step next() {
      while (task == null || first == task.count()) {
        if (!tasks.hasNext()) {
          return null;
        }
        task = tasks.next();
        first = 0;
      }
      Piece piece = task.pieceAt(first);
      first += piece.count();
      return failure == null ? new Step(task.work(), piece) : null;
    }

    synchronized void fail(Throwable cause) {
      if (failure == null) {
        failure = cause;
      }
    }

    synchronized void rethrow() throws IOException {
      if (failure instanceof IOException e) {
        throw e;
      }
      if (failure instanceof RuntimeException e) {
        throw e;
      }
      if (failure instanceof Error e) {
        throw e;
      }
    }
  }
}
