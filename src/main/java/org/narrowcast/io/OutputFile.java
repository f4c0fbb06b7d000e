package org.narrowcast.io;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** A staged file, whose errors name the path that the user gave. */
record OutputFile(Path path, FileChannel channel) implements TensorBytes.Sink {
  @Override
  public void write(long offset, ByteBuffer bytes) throws IOException {
    try {
      for (long position = offset; bytes.hasRemaining(); ) {
        position += channel.write(bytes, position);
      }
    } catch (IOException e) {
      throw failure(path, e);
    }
  }

  /** For a staged file that cannot be kept open, since there are too many. */
  static TensorBytes.Sink openedForEachWrite(Path path, Path staged) {
    return (offset, bytes) -> {
      try (FileChannel channel = FileChannel.open(staged, StandardOpenOption.WRITE)) {
        new OutputFile(path, channel).write(offset, bytes);
      }
    };
  }

  static IOException failure(Path path, IOException cause) {
    String reason = cause.getMessage() != null ? cause.getMessage() : cause.toString();
    return new BadFileException(path, "cannot be written (" + reason + "); it is unchanged", cause);
  }
}
