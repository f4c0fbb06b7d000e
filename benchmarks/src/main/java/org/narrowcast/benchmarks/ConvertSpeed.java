package org.narrowcast.benchmarks;

import java.io.IOException;
import java.nio.file.DirectoryStream;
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
 * Times {@code cp} of a bfloat16 model of 5 GiB, and then {@code narrowcast convert} of that model
 * to a format, or back from one.
 */
public final class ConvertSpeed {
  private static final long BYTES = 5L << 30;
  private static final String WEIGHTS = "model.safetensors";
  private static final String PLAIN = "bfloat16";

  /** The weights of one layer of a language model with 8 billion parameters. */
  private static final List<TensorEntry> LAYER =
      List.of(
          weight("self_attn.q_proj", 4096, 4096),
          weight("self_attn.k_proj", 1024, 4096),
          weight("self_attn.v_proj", 1024, 4096),
          weight("self_attn.o_proj", 4096, 4096),
          weight("mlp.gate_proj", 14336, 4096),
          weight("mlp.up_proj", 14336, 4096),
          weight("mlp.down_proj", 4096, 14336),
          weight("input_layernorm", 4096),
          weight("post_attention_layernorm", 4096));

  private record Result(double seconds, long anonymousBytes) {}

  private ConvertSpeed() {}

  private static TensorEntry weight(String module, long... shape) {
    return TensorEntry.of(module + ".weight", DataType.BFLOAT16, shape);
  }

  /** Takes a folder, where the model stays for the next turn, and the formats from and to. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    Path model = Path.of(arguments[0], "model");
    Path out = model.resolveSibling("result");
    if (!Files.exists(model.resolve(WEIGHTS))) {
      Files.createDirectories(model);
      Files.writeString(model.resolve("config.json"), "{\"dtype\": \"" + PLAIN + "\"}");
      writeCheckpoint(model.resolve(WEIGHTS));
    }
    Path in = model;
    if (!arguments[1].equals(PLAIN)) {
      in = model.resolveSibling("quantized");
      convert(model, in, arguments[1]);
    }
    Result copy = time("cp", "-r", "--reflink=never", model.toString(), out.toString());
    delete(out);
    Result convert = convert(in, out, arguments[2]);
    delete(out);
    if (!in.equals(model)) {
      delete(in);
    }
    System.out.println("cp\t" + copy.seconds());
    System.out.println("convert\t" + convert.seconds());
    System.out.println("memory\t" + convert.anonymousBytes());
  }

  private static Result convert(Path in, Path out, String format)
      throws IOException, InterruptedException {
    return time(
        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
        "-cp",
        System.getProperty("java.class.path"),
        "org.narrowcast.cli.Main",
        "convert",
        in.toString(),
        out.toString(),
        "--to",
        format);
  }

  private static void delete(Path model) throws IOException {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(model)) {
      for (Path file : files) {
        Files.delete(file);
      }
    }
    Files.delete(model);
  }

  private static void writeCheckpoint(Path path) throws IOException {
    List<TensorEntry> entries = new ArrayList<>();
    for (long bytes = 0; bytes < BYTES; bytes += entries.get(entries.size() - 1).byteSize()) {
      TensorEntry like = LAYER.get(entries.size() % LAYER.size());
      String name = "model.layers." + entries.size() / LAYER.size() + "." + like.name();
      entries.add(TensorEntry.of(name, DataType.BFLOAT16, like.shape()));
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

  private static Result time(String... command) throws IOException, InterruptedException {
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
