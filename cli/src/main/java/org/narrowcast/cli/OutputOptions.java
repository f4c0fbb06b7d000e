package org.narrowcast.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;

/** The mixin of every command that writes files: which tensors take the format of {@code --to}. */
final class OutputOptions {
  static final String FILES =
      "a .safetensors, .npy or .npz file, a folder for shards, or else headerless binary";
  static final String FORMATS =
      "A type or a scaled format: ${COMPLETION-CANDIDATES}. See 'narrowcast info'.";

  private static final Pattern SCALE_NAME = Pattern.compile("(?s).*[._](scales?|scale_inv)");
  private static final Pattern OTHER_FORMAT =
      Pattern.compile("(?s).*\\.(pt|pth|pkl|ckpt|gguf|onnx|h5|csv|txt|safetensor)");

  @Option(
      names = "--vectors",
      description = "Also scale tensors of one dimension, such as biases and norms.")
  private boolean vectors;

  /** Returns why a picked tensor keeps its format, or null if it takes {@code to}. */
  @Nullable String reasonToKeep(DataType type, TensorEntry entry, Format to, boolean asked) {
    if (asked) {
      return null;
    }
    if (!Kinds.isFloating(type)) {
      return "integer or bool";
    }
    if (Kinds.isComplex(type) && !Kinds.isComplex(to.codeType())) {
      return "complex";
    }
    if (to.isScaled() && SCALE_NAME.matcher(entry.name()).matches()) {
      return "named as a scale";
    }
    if (to.isScaled() && entry.shape().length < 2 && !vectors) {
      return "under two dimensions (see --vectors)";
    }
    return to.suits(entry.shape()) ? null : "rows of odd length, which 4-bit codes cannot fill";
  }

  /** A path forgets a slash at its end, which here asks for a folder; a last "." stands for it. */
  static final class Target implements ITypeConverter<Path> {
    @Override
    public Path convert(String text) {
      return Path.of(text.endsWith("/") ? text + "." : text);
    }
  }

  static Path withoutLastDot(Path out) {
    return out.endsWith(".") ? Objects.requireNonNullElse(out.getParent(), out) : out;
  }

  /** A checkpoint that came from a folder goes to one, unless a file's name is given. */
  static FileFormat formatOf(Path out, TensorFile model) throws IOException {
    FileFormat format =
        out.endsWith(".") ? FileFormat.SHARDED_SAFETENSORS : FileFormat.forPath(out);
    if (format != FileFormat.HEADERLESS) {
      return format;
    }
    String name = out.toString().toLowerCase(Locale.ROOT);
    if (OTHER_FORMAT.matcher(name).matches()) {
      throw new IOException(
          out + ": that kind of file cannot be written; use .safetensors, .npy, .npz or .bin");
    }
    boolean fromFolder =
        model.format() == FileFormat.SHARDED_SAFETENSORS || Files.isDirectory(model.path());
    boolean binary = name.endsWith(".bin") || name.endsWith(".raw");
    return fromFolder && !binary ? FileFormat.SHARDED_SAFETENSORS : format;
  }
}
