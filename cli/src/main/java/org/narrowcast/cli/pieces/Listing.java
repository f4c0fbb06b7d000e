package org.narrowcast.cli.pieces;

import java.util.List;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;

/** A file's tensors as a user thinks of them: scales belong to their codes. */
public final class Listing {
  private Listing() {}

  /** The entries that hold values or codes. */
  public static List<TensorEntry> tensors(TensorFile file) {
    return file.tensors().stream().map(tensor -> tensor.stored().get(0)).toList();
  }
}
