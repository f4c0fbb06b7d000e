package org.narrowcast.cli.write;

import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.io.TensorEntry;
import picocli.CommandLine.Option;

/** The mixin of every command that writes files: which tensors take the format of {@code --to}. */
final class OutputOptions {
  static final String UNAPPLIED_SCALE = "scales of activations, or of codes that are not read";

  private static final Pattern SCALE_NAME = Pattern.compile("(?s).*[._](scales?|scale_inv)");

  @Option(
      names = "--vectors",
      description = "Also scale tensors of one dimension, such as biases and norms.")
  private boolean vectors;

  /** Returns why a picked tensor keeps its format, or null if it takes {@code to}. */
  @Nullable String reasonToKeep(DataType type, TensorEntry entry, Format to, boolean asked) {
    if (to.isScaled() && entry.count() == 0) {
      return "empty";
    }
    if (asked) {
      return null;
    }
    if (entry.isNamedAsScale()) {
      return UNAPPLIED_SCALE;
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
    return to.suits(entry.shape())
        ? null
        : "rows whose %d-bit codes would not fill whole bytes".formatted(to.codeType().bits());
  }
}
