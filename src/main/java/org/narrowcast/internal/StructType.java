package org.narrowcast.internal;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.Pointer;

/**
 * The layout of one struct of the C ABI, as the compiler of the glue saw it.
 *
 * @param <T> JavaCPP's class for the struct
 */
public final class StructType<T extends Pointer> {
  private static final AtomicInteger COUNT = new AtomicInteger();

  final int index = COUNT.getAndIncrement();
  final Function<Pointer, T> view;
  private final Class<T> type;
  private final int size;

  /** Describes {@code type}; {@code view} is its constructor from another pointer. */
  public StructType(Class<T> type, Function<Pointer, T> view) {
    NativeLibrary.require();
    this.type = type;
    this.view = view;
    this.size = Loader.sizeof(type);
  }

  /** Returns the struct's size in bytes. */
  public int size() {
    return size;
  }

  /** Returns where a field lies. Keep it in a constant. */
  public int offsetOf(String field) {
    return Loader.offsetof(type, field);
  }
}
