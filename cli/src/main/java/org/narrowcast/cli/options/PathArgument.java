package org.narrowcast.cli.options;

import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import org.narrowcast.cli.os.OperatingSystem;

/** Reads a path from the command line. */
public final class PathArgument {
  private PathArgument() {}

  /** An unset shell variable gives an empty path, which Java takes for the current folder. */
  public static Path parse(String text) {
    if (text.isEmpty()) {
      throw new IllegalArgumentException("the path is empty");
    }
    if (text.equals("-")) {
      throw new IllegalArgumentException("standard input and output cannot be used; name a file");
    }
    try {
      return Path.of(text);
    } catch (InvalidPathException e) {
      if (!OperatingSystem.isLinux()) {
        throw new IllegalArgumentException(
            "'%s' is not a file name: %s".formatted(text, e.getReason()), e);
      }
      throw new IllegalArgumentException(
          "'%s' is not a file name in this locale, whose encoding is %s; try LC_ALL=C.UTF-8"
              .formatted(text, System.getProperty("native.encoding")),
          e);
    }
  }
}
