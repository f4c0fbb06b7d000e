package org.narrowcast.io;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * What one file holds. A sharded checkpoint has several parts.
 *
 * @param skipped what is not read as a tensor, and why
 */
record Part(
    Path path,
    List<Part.Stored> tensors,
    Map<String, String> metadata,
    Map<String, String> skipped) {
  Part(Path path, List<Part.Stored> tensors, Map<String, String> metadata) {
    this(path, tensors, metadata, Map.of());
  }

  /** A tensor, and its bytes in row-major, little-endian order. */
  record Stored(TensorEntry entry, ByteSource bytes) {}
}
