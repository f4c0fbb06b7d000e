package org.narrowcast.collective;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.NativeLibrary;

/** Copies of strings and arrays for a struct to point to. They last until this is closed. */
final class NativeValues implements AutoCloseable {
  private final List<ByteBuffer> copies = new ArrayList<>();

  /** Returns the address of a C string, or 0 for null. */
  long text(@Nullable String text) {
    if (text == null) {
      return 0;
    }
    if (text.indexOf(0) >= 0) {
      throw new IllegalArgumentException("a name or an address cannot hold a zero character");
    }
    byte[] bytes = text.getBytes(UTF_8);
    return NativeLibrary.addressOf(allocate(bytes.length + 1).put(0, bytes));
  }

  long longs(long[] values) {
    ByteBuffer copy = allocate(values.length * Long.BYTES);
    copy.asLongBuffer().put(values);
    return NativeLibrary.addressOf(copy);
  }

  @Override
  @SuppressWarnings("ReachabilityFenceUsage") // try-with-resources calls this from a finally block.
  public void close() {
    Reference.reachabilityFence(copies);
  }

  private ByteBuffer allocate(int bytes) {
    ByteBuffer copy = ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
    copies.add(copy);
    return copy;
  }
}
