package org.narrowcast.io;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;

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

  static IOException failure(Path path, IOException cause) {
    String reason = cause.getMessage() != null ? cause.getMessage() : cause.toString();
    return new BadFileException(path, "cannot be written (" + reason + "); it is unchanged", cause);
  }
}
