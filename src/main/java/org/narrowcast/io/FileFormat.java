package org.narrowcast.io;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** The kinds of file that hold tensors. */
public enum FileFormat {
  /** One {@code .safetensors} file. */
  SAFETENSORS,
  /** Safetensors files in a folder, with a {@code .safetensors.index.json} that lists them. */
  SHARDED_SAFETENSORS,
  /** One NumPy array. */
  NPY,
  /** A zip archive of NumPy arrays. */
  NPZ,
  /** One tensor's little-endian bytes, with no header. */
  HEADERLESS;

  /**
   * Returns the format that a path's extension asks for, in any letter case. A {@code .json} file
   * or an existing folder is sharded, and any other extension is headerless.
   */
  public static FileFormat forPath(Path path) {
    if (Files.isDirectory(path)) {
      return SHARDED_SAFETENSORS;
    }
    return switch (extension(path)) {
      case "safetensors" -> SAFETENSORS;
      case "json" -> SHARDED_SAFETENSORS;
      case "npy" -> NPY;
      case "npz" -> NPZ;
      default -> HEADERLESS;
    };
  }

  /** Returns whether such a file holds exactly one tensor, which takes the file's name. */
  public boolean holdsOneTensor() {
    return this == NPY || this == HEADERLESS;
  }

  boolean isSafetensors() {
    return this == SAFETENSORS || this == SHARDED_SAFETENSORS;
  }

  static String extension(Path path) {
    String name = String.valueOf(path.getFileName());
    int dot = name.lastIndexOf('.');
    return dot < 0 ? "" : name.substring(dot + 1).toLowerCase(Locale.ROOT);
  }

  static String stem(Path path) {
    String name = String.valueOf(path.getFileName());
    int dot = name.lastIndexOf('.');
    return dot <= 0 ? name : name.substring(0, dot);
  }
}
