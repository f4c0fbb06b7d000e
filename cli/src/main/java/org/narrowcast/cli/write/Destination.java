package org.narrowcast.cli.write;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.regex.Pattern;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.options.PathArgument;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.TensorFile;
import picocli.CommandLine.ITypeConverter;

/**
 * Where a command writes, which also says in what kind of file.
 *
 * @param endsWithSlash which asks for a folder, and which a {@link Path} forgets
 */
record Destination(Path path, boolean endsWithSlash) {
  static final String HELP =
      "Write a .safetensors, .npy or .npz file, a folder for shards, or else headerless binary.";

  private static final Pattern OTHER_FORMAT =
      Pattern.compile("(?s).*\\.(pt|pth|pkl|ckpt|gguf|onnx|h5|csv|txt|safetensor)");

  static final class Parser implements ITypeConverter<Destination> {
    @Override
    public Destination convert(String text) throws Exception {
      return new Destination(
          Names.converter(PathArgument::parse).convert(text),
          text.endsWith("/") || text.endsWith(File.separator));
    }
  }

  /** A checkpoint that came from a folder goes to one, unless a file's name is given. */
  FileFormat formatFor(TensorFile input) throws IOException {
    refuseToReplaceUnnamed(input.path());
    refuseToLoseSkipped(input);
    FileFormat format = endsWithSlash ? FileFormat.SHARDED_SAFETENSORS : FileFormat.forPath(path);
    if (format != FileFormat.HEADERLESS) {
      return format;
    }
    String name = path.toString().toLowerCase(Locale.ROOT);
    if (OTHER_FORMAT.matcher(name).matches()) {
      throw new IOException(
          path + ": that kind of file cannot be written; use .safetensors, .npy, .npz or .bin");
    }
    boolean fromFolder =
        input.format() == FileFormat.SHARDED_SAFETENSORS || Files.isDirectory(input.path());
    boolean binary = name.endsWith(".bin") || name.endsWith(".raw");
    return fromFolder && !binary ? FileFormat.SHARDED_SAFETENSORS : format;
  }

  private void refuseToLoseSkipped(TensorFile input) throws IOException {
    if (!input.skipped().isEmpty() && Files.exists(path) && Files.isSameFile(path, input.path())) {
      throw new IOException(
          "%s: replacing it would lose what is not read, %s; write to another file"
              .formatted(path, input.skipped().keySet()));
    }
  }

  /** In a folder a file keeps its name, so in its own folder it would be rounded in place. */
  private void refuseToReplaceUnnamed(Path input) throws IOException {
    if (FileFormat.forPath(input) != FileFormat.SAFETENSORS) {
      return;
    }
    Path namesake = path.resolve(input.getFileName());
    if (Files.exists(namesake) && Files.isSameFile(namesake, input)) {
      throw new IOException(
          path + ": writing there would replace the input, " + input + "; to do so, name the file");
    }
  }
}
