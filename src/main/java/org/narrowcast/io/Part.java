package org.narrowcast.io;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** What one file holds. A sharded checkpoint has several parts. */
record Part(Path path, List<Part.Stored> tensors, Map<String, String> metadata) {
  /** A tensor, and its bytes in row-major, little-endian order. */
  record Stored(TensorEntry entry, ByteSource bytes) {}
}
