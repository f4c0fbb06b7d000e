package org.narrowcast.internal;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.bytedeco.javacpp.Pointer;

/**
 * One reusable struct of the C ABI. Its fields are written through a direct buffer, since each of
 * JavaCPP's own setters is a JNI call and its allocator is capped by the heap's size.
 *
 * @param <T> JavaCPP's class for the struct
 */
public final class Struct<T extends Pointer> {
  private final ByteBuffer bytes;
  private final T pointer;

  Struct(StructType<T> type, ByteBuffer memory) {
    bytes = memory.order(ByteOrder.nativeOrder());
    pointer = type.view.apply(new Pointer(bytes));
  }

  /** Returns the struct as an argument for {@code Abi}. */
  public T pointer() {
    return pointer;
  }

  /** Returns the struct's address, for a field of another. */
  public long address() {
    return pointer.address();
  }

  /** Sets a 32-bit field. */
  public Struct<T> putInt(int offset, int value) {
    bytes.putInt(offset, value);
    return this;
  }

  /** Sets a 64-bit field or a pointer. */
  public Struct<T> putLong(int offset, long value) {
    bytes.putLong(offset, value);
    return this;
  }

  /** Reads a 32-bit field. */
  public int getInt(int offset) {
    return bytes.getInt(offset);
  }

  /** Reads a 64-bit field or a pointer. */
  public long getLong(int offset) {
    return bytes.getLong(offset);
  }
}
