package org.narrowcast.io;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;

/** Bytes that any thread can read at any offset. */
@FunctionalInterface
interface ByteSource {
  /** Fills the rest of {@code target}, or throws. */
  void read(long offset, ByteBuffer target) throws IOException;

  default byte[] read(long offset, int length) throws IOException {
    byte[] bytes = new byte[length];
    read(offset, ByteBuffer.wrap(bytes));
    return bytes;
  }

  default ByteSource from(long start) {
    return (offset, target) -> read(start + offset, target);
  }

  /** The first {@code length} bytes, unbuffered. */
  default InputStream stream(long length) {
    return new InputStream() {
      private long position;

      @Override
      public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
      }

      @Override
      public int read(byte[] target, int from, int wanted) throws IOException {
        int count = (int) Math.min(wanted, length - position);
        ByteSource.this.read(position, ByteBuffer.wrap(target, from, count));
        position += count;
        return count == 0 && wanted > 0 ? -1 : count;
      }
    };
  }
}
