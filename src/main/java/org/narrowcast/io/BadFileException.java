package org.narrowcast.io;

import java.io.IOException;
import java.nio.file.Path;

/** A file that cannot be read or written as asked. The message starts with its path. */
final class BadFileException extends IOException {
  private static final long serialVersionUID = 1;
  private static final int LONGEST_QUOTE = 200;

  BadFileException(Path file, String cause) {
    super(file + ": " + cause);
  }

  BadFileException(Path file, String cause, Throwable origin) {
    super(file + ": " + cause, origin);
  }

  /** Throws a failure that was kept again, with the stack of the call that meets it. */
  BadFileException(IOException earlier) {
    super(earlier instanceof BadFileException ? earlier.getMessage() : earlier.toString(), earlier);
  }

  /** Quotes a file's own text for a message, on one line and at a bounded length. */
  static String quote(String text) {
    StringBuilder quoted = new StringBuilder("'");
    text.codePoints()
        .limit(LONGEST_QUOTE)
        .forEach(
            c ->
                quoted.append(
                    Character.isISOControl(c)
                        ? String.format("\\u%04x", c)
                        : Character.toString(c)));
    boolean cut = text.codePointCount(0, text.length()) > LONGEST_QUOTE;
    return quoted.append(cut ? "...'" : "'").toString();
  }
}
