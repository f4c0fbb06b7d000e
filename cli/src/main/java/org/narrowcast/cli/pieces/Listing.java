package org.narrowcast.cli.pieces;

import java.util.List;
import java.util.Optional;
import org.narrowcast.io.ScaledEntry;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;

/** A file's tensors as a user thinks of them: scales belong to their codes. */
public final class Listing {
  private Listing() {}

  /** The entries that are not the scales of another. */
  public static List<TensorEntry> tensors(TensorFile file) {
    return file.entries().stream().filter(entry -> codesOf(file, entry).isEmpty()).toList();
  }

  /** The tensor that {@code entry} scales, whether or not those scales can be applied. */
  public static Optional<TensorEntry> codesOf(TensorFile file, TensorEntry entry) {
    return ScaledEntry.codesNameFor(entry.name())
        .flatMap(file::find)
        .filter(TensorEntry::mayHaveScales);
  }
}
