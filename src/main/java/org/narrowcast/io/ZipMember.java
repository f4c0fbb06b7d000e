package org.narrowcast.io;

import static org.narrowcast.io.BadFileException.quote;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import org.jspecify.annotations.Nullable;

/**
 * One member of a zip archive, unpacked as it is read. Reading backward starts it again. The read
 * that reaches its end also checks its size and its checksum.
 */
final class ZipMember implements ByteSource, Closeable {
  private static final long DEFLATE_BEST_RATIO = 1032;
  private static final int CHUNK_BYTES = 1 << 16;

  private final InputFile file;
  private final @Nullable ZipFile shared;
  private final ZipEntry member;
  private @Nullable CheckedInputStream stream;
  private @Nullable ZipFile own;
  private long position;

  /** With no {@code shared} archive, it opens its own for as long as it is being read. */
  ZipMember(InputFile file, @Nullable ZipFile shared, ZipEntry member) throws IOException {
    this.file = file;
    this.shared = shared;
    this.member = member;
    long packed = Math.min(member.getCompressedSize(), file.size());
    if (member.getSize()
        > packed * (member.getMethod() == ZipEntry.STORED ? 1 : DEFLATE_BEST_RATIO)) {
      throw bad(
          "states a size of " + member.getSize() + ", which " + packed + " bytes cannot hold");
    }
  }

  @Override
  public synchronized void read(long offset, ByteBuffer target) throws IOException {
    try {
      if (stream == null || offset < position) {
        close();
        stream = new CheckedInputStream(archive().getInputStream(member), new CRC32());
        position = 0;
      }
      unpack(stream, offset, target);
    } catch (ZipException | EOFException e) {
      close();
      throw bad("is truncated or damaged: " + e.getMessage());
    }
  }

  private ZipFile archive() throws IOException {
    if (shared != null) {
      return shared;
    }
    ZipFile opened = new ZipFile(file.path().toFile());
    own = opened;
    file.requireUnchanged();
    return opened;
  }

  private void unpack(CheckedInputStream source, long offset, ByteBuffer target)
      throws IOException {
    long end = offset + target.remaining();
    byte[] chunk = new byte[(int) Math.min(CHUNK_BYTES, end - position)];
    while (position < end) {
      boolean skipping = position < offset;
      int count =
          source.read(chunk, 0, (int) Math.min(chunk.length, (skipping ? offset : end) - position));
      if (count < 0) {
        throw new EOFException("it ends at byte " + position + " of " + member.getSize());
      }
      if (!skipping) {
        target.put(chunk, 0, count);
      }
      position += count;
    }
    if (position == member.getSize()) {
      boolean overruns = source.read() >= 0;
      close();
      if (overruns) {
        throw bad("unpacks past its stated size of " + member.getSize() + " bytes");
      }
      if (source.getChecksum().getValue() != member.getCrc()) {
        throw bad("is damaged: its checksum is wrong");
      }
    }
  }

  private BadFileException bad(String cause) {
    return new BadFileException(file.path(), "member " + quote(member.getName()) + " " + cause);
  }

  /** Frees the inflater; a later read makes another. */
  @Override
  public synchronized void close() throws IOException {
    if (stream != null) {
      stream.close();
      stream = null;
    }
    if (own != null) {
      own.close();
      own = null;
    }
  }
}
