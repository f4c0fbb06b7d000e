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

/**
 * Times {@code narrowcast convert} against {@code cp} on a bfloat16 checkpoint of 5 GiB, in turns.
 *
 * <pre>
 * java -cp cli/target/narrowcast-cli.jar benchmarks/files/ConvertSpeed.java FOLDER [ROUNDS [FORMAT...]]
 * </pre>
 *
 * <p>The checkpoint stays in the folder for the next run.
 */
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

  private record Result(double seconds, long anonymousKib) {}

  private ConvertSpeed() {}

  public static void main(String[] arguments) throws Exception {
    Path in = Path.of(arguments[0], "bfloat16.safetensors");
    Path out = in.resolveSibling("result.safetensors");
    int rounds = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 5;
    List<String> formats =
        arguments.length > 2
            ? List.of(arguments).subList(2, arguments.length)
            : List.of("e4m3fn/128x128");
    if (!Files.exists(in)) {
      writeCheckpoint(in);
    }
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String jar = System.getProperty("java.class.path");
    for (String format : formats) {
      double[] ratios = new double[rounds];
      for (int i = 0; i < rounds; i++) {
        Result copy = time(out, "cp", "--reflink=never", in.toString(), out.toString());
        Result convert =
            time(out, java, "-jar", jar, "convert", in.toString(), out.toString(), "--to", format);
        ratios[i] = convert.seconds() / copy.seconds();
        System.out.printf(
            "%s: cp %.2f s, convert %.2f s, at most %d MiB anonymous%n",
            format, copy.seconds(), convert.seconds(), convert.anonymousKib() >> 10);
      }
      Arrays.sort(ratios);
      System.out.printf(
          "%s: %.2f of cp's time (%.2f to %.2f)%n",
          format, ratios[rounds / 2], ratios[0], ratios[rounds - 1]);
    }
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

  private static Result time(Path output, String... command) throws Exception {
    long start = System.nanoTime();
    Process process =
        new ProcessBuilder(command)
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    long peak = 0;
    while (!process.waitFor(50, TimeUnit.MILLISECONDS)) {
      peak = Math.max(peak, anonymousKib(process));
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    if (process.exitValue() != 0) {
      throw new IOException(String.join(" ", command) + " failed");
    }
    Files.delete(output);
    return new Result(seconds, peak);
  }

  private static long anonymousKib(Process process) {
    try {
      return Files.readAllLines(Path.of("/proc", Long.toString(process.pid()), "status")).stream()
          .filter(line -> line.startsWith("RssAnon:"))
          .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
          .sum();
    } catch (IOException justEnded) {
      return 0;
    }
  }
}
