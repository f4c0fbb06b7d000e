package org.narrowcast.cli.options;

import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.TensorFile;
import picocli.CommandLine.Option;

/** The mixin of every command that reads files. */
public final class InputOptions {
  /** What an input may be, for help texts. */
  public static final String FILES =
      "a .safetensors, .npy or .npz file, a sharded checkpoint's index or folder, or headerless"
          + " binary";

  @Option(
      names = "--from",
      paramLabel = "TYPE",
      completionCandidates = Names.Types.class,
      description = "The type of headerless binary, and of NumPy arrays that say only <V1 or <V2.")
  private @Nullable DataType from;

  /** Opens a file, and refuses a --from that it would ignore. */
  public TensorFile open(Path path) throws IOException {
    if (from == null) {
      return TensorFile.open(path);
    }
    TensorFile file = TensorFile.open(path, from);
    if (file.format() != FileFormat.NPZ
        && file.entries().stream().noneMatch(entry -> entry.type().orElse(null) == from)) {
      file.close();
      throw new IOException(path + ": states its own types, and none is " + from + "; drop --from");
    }
    return file;
  }
}
