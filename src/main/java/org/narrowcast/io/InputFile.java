package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Arrays;
import java.util.List;

/** An open file. It is read, never mapped: a mapped file that shrinks would crash the JVM. */
final class InputFile implements ByteSource, Closeable {
  /** Of one checkpoint's shards. The usual limit for a whole process is 1,024. */
  static final int MOST_KEPT_OPEN = 16;

  private final Path path;
  private final List<?> identity;
  private volatile boolean reopens;
  private final FileChannel channel;
  private final long size;

  InputFile(Path path) throws IOException {
    BasicFileAttributes attributes = Files.readAttributes(path, BasicFileAttributes.class);
    if (!attributes.isRegularFile()) {
      throw new BadFileException(path, "is not a regular file");
    }
    this.path = path;
    this.identity = identityOf(attributes);
    this.channel = FileChannel.open(path);
    this.size = channel.size();
  }

  private static List<?> identityOf(BasicFileAttributes file) {
    return Arrays.asList(file.fileKey(), file.size(), file.lastModifiedTime());
  }

  /** Gives the descriptor back. Each read then opens the file, and checks that it is the same. */
  void reopenForEachRead() throws IOException {
    reopens = true;
    channel.close();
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

  /** Refuses what a clone without Git LFS has in a file's place. */
  void requireData() throws IOException {
    if (start().startsWith("version https://git-lfs")) {
      throw new BadFileException(path, "is a Git LFS pointer, not the data; run 'git lfs pull'");
    }
  }

  @Override
  public void read(long offset, ByteBuffer target) throws IOException {
    if (!reopens) {
      read(channel, offset, target);
      return;
    }
    try (FileChannel again = FileChannel.open(path)) {
      requireUnchanged();
      read(again, offset, target);
    }
  }

  /** For a reader that has just opened the file again, by its name. */
  void requireUnchanged() throws IOException {
    if (!identity.equals(identityOf(Files.readAttributes(path, BasicFileAttributes.class)))) {
      throw new BadFileException(path, "has changed since it was opened");
    }
  }

  private void read(FileChannel source, long offset, ByteBuffer target) throws IOException {
    long position = offset;
    while (target.hasRemaining()) {
      int count;
      try {
        count = source.read(target, position);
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
    reopens = false;
    channel.close();
  }
}
