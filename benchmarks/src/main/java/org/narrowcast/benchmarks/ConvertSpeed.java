package org.narrowcast.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFileWriter;

/** Times {@code cp}, and then {@code narrowcast convert}, on a bfloat16 checkpoint of 5 GiB. */
public final class ConvertSpeed {
  private static final long BYTES = 5L << 30;

  /** The weights of one layer of a language model with 8 billion parameters. */
  private static final long[][] LAYER = {
    {4096, 4096},
    {1024, 4096},
    {1024, 4096},
    {4096, 4096},
    {14336, 4096},
    {14336, 4096},
    {4096, 14336},
    {4096},
    {4096}
  };

  private record Result(double seconds, long anonymousBytes) {}

  private ConvertSpeed() {}

  /** Takes a folder, where the checkpoint stays for the next turn, and the format to convert to. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    Path in = Path.of(arguments[0], "bfloat16.safetensors");
    Path out = in.resolveSibling("result.safetensors");
    if (!Files.exists(in)) {
      writeCheckpoint(in);
    }
    Result copy = time(out, "cp", "--reflink=never", in.toString(), out.toString());
    Result convert =
        time(
            out,
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-cp",
            System.getProperty("java.class.path"),
            "org.narrowcast.cli.Main",
            "convert",
            in.toString(),
            out.toString(),
            "--to",
            arguments[1]);
    System.out.println("cp\t" + copy.seconds());
    System.out.println("convert\t" + convert.seconds());
    System.out.println("memory\t" + convert.anonymousBytes());
  }

  private static void writeCheckpoint(Path path) throws IOException {
    List<TensorEntry> entries = new ArrayList<>();
    for (long bytes = 0; bytes < BYTES; bytes += entries.get(entries.size() - 1).byteSize()) {
      long[] shape = LAYER[entries.size() % LAYER.length];
      entries.add(TensorEntry.of("weight." + entries.size(), DataType.BFLOAT16, shape));
    }
    Random random = new Random(1);
    double[] weights = new double[1_000_003];
    Arrays.setAll(weights, i -> 0.02 * random.nextGaussian());
    try (Tensor wide = Tensor.of(weights);
        Tensor pattern = wide.to(DataType.BFLOAT16);
        TensorFileWriter writer =
            TensorFileWriter.create(path, FileFormat.SAFETENSORS, entries, Map.of())) {
      for (TensorEntry entry : entries) {
        for (long at = 0; at < entry.count(); at += pattern.count()) {
          long count = Math.min(pattern.count(), entry.count() - at);
          writer.writeBytes(entry.name(), 2 * at, pattern.slice(0, count));
        }
      }
      writer.commit();
    }
  }

  private static Result time(Path output, String... command)
      throws IOException, InterruptedException {
    long start = System.nanoTime();
    Process process =
        new ProcessBuilder(command)
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    long peak = 0;
    while (!process.waitFor(50, TimeUnit.MILLISECONDS)) {
      peak = Math.max(peak, anonymousBytes(process));
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    if (process.exitValue() != 0) {
      throw new IOException(String.join(" ", command) + " failed");
    }
    Files.delete(output);
    return new Result(seconds, peak);
  }

  private static long anonymousBytes(Process process) {
    try {
      return Memory.status(process.toHandle(), "RssAnon");
    } catch (IOException justEnded) {
      return 0;
    }
  }
}
