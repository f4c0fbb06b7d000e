package org.narrowcast.internal;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.bytedeco.javacpp.Pointer;

/** The structs of one type that a {@link Call} hands out, in consecutive memory. */
final class StructPool<T extends Pointer> {
  private static final int FIRST_CAPACITY = 16;

  private final StructType<T> type;
  private final List<Struct<T>> structs = new ArrayList<>();
  // Memory that was outgrown stays, since the running call may still point into it.
  private final List<ByteBuffer> memories = new ArrayList<>();
  private int used;

  StructPool(StructType<T> type) {
    this.type = type;
  }

  /** Makes sure that the next {@code count} structs form an array. */
  void reserve(int count) {
    if (count > structs.size() - used) {
      grow(Math.max(Math.max(count, FIRST_CAPACITY), 2 * structs.size()));
    }
  }

  Struct<T> next() {
    reserve(1);
    return structs.get(used++);
  }

  void reset() {
    used = 0;
  }

  private void grow(int capacity) {
    ByteBuffer memory = ByteBuffer.allocateDirect(Math.multiplyExact(capacity, type.size()));
    memories.add(memory);
    structs.clear();
    for (int i = 0; i < capacity; i++) {
      structs.add(new Struct<>(type, memory.slice(i * type.size(), type.size())));
    }
    used = 0;
  }
}
