package org.narrowcast.io;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;
import java.util.zip.CheckedOutputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Lays out NumPy arrays one after another, and packs such a run into an archive. */
final class NpyLayout {
  /** Fixed, so that the same arrays give the same file. */
  private static final LocalDateTime TIMESTAMP = LocalDateTime.of(1980, 1, 2, 0, 0);

  private NpyLayout() {}

  static Layout of(Path path, List<TensorEntry> entries) throws IOException {
    Layout layout = new Layout(new ArrayList<>(), new ArrayList<>());
    long end = 0;
    for (TensorEntry entry : entries) {
      ByteBuffer header;
      try {
        header = NpyHeader.write(NpyTypes.descrOf(entry), entry.shape());
      } catch (IllegalArgumentException e) {
        throw new BadFileException(path, String.valueOf(e.getMessage()), e);
      }
      layout.headers().add(new Layout.Header(end, header));
      layout.slots().add(new Layout.Slot(end + header.limit(), entry));
      end += header.limit() + entry.byteSize();
    }
    return layout;
  }

  /** Stores the arrays uncompressed, as {@code numpy.savez} does. */
  static void pack(Layout layout, FileChannel arrays, OutputFile archive) throws IOException {
    // Closing the stream would close the channel, which must stay open until the commit.
    OutputStream unclosed =
        new BufferedOutputStream(Channels.newOutputStream(archive.channel()), 1 << 16) {
          @Override
          public void close() throws IOException {
            flush();
          }
        };
    try (ZipOutputStream zip = new ZipOutputStream(unclosed)) {
      long start = 0;
      for (Layout.Slot slot : layout.slots()) {
        long end = slot.offset() + slot.entry().byteSize();
        CRC32 checksum = new CRC32();
        copy(
            arrays, start, end, new CheckedOutputStream(OutputStream.nullOutputStream(), checksum));
        ZipEntry member = new ZipEntry(slot.entry().name() + NpyReader.MEMBER_SUFFIX);
        member.setMethod(ZipEntry.STORED);
        member.setSize(end - start);
        member.setCrc(checksum.getValue());
        member.setTimeLocal(TIMESTAMP);
        zip.putNextEntry(member);
        copy(arrays, start, end, zip);
        start = end;
      }
    } catch (IOException e) {
      throw OutputFile.failure(archive.path(), e);
    }
  }

  private static void copy(FileChannel source, long start, long end, OutputStream target)
      throws IOException {
    WritableByteChannel channel = Channels.newChannel(target);
    for (long position = start; position < end; ) {
      long count = source.transferTo(position, end - position, channel);
      if (count == 0) {
        throw new IOException("a part of it was never written");
      }
      position += count;
    }
  }
}
