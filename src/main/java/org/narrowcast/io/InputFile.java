package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;

/** An open file. It is read, never mapped: a mapped file that shrinks would crash the JVM. */
final class InputFile implements ByteSource, Closeable {
  private final Path path;
  private final FileChannel channel;
  private final long size;

  InputFile(Path path) throws IOException {
    BasicFileAttributes attributes = Files.readAttributes(path, BasicFileAttributes.class);
    if (!attributes.isRegularFile()) {
      throw new BadFileException(path, "is not a regular file");
    }
    this.path = path;
    this.channel = FileChannel.open(path);
    this.size = channel.size();
  }

  Path path() {
    return path;
  }

  long size() {
    return size;
  }

  /** The first bytes, one to a character, for comparing with magic numbers. */
  String start() throws IOException {
    return new String(read(0, (int) Math.min(size, 32)), ISO_8859_1);
  }

  @Override
  public void read(long offset, ByteBuffer target) throws IOException {
    long position = offset;
    while (target.hasRemaining()) {
      int count;
      try {
        count = channel.read(target, position);
      } catch (IOException e) {
        throw new BadFileException(path, "cannot be read: " + e, e);
      }
      if (count < 0) {
        throw new BadFileException(path, "is truncated: it has no byte " + position);
      }
      position += count;
    }
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }
}
