package org.narrowcast.io;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;
import org.narrowcast.internal.Call;

/**
 * Shows an array in Fortran order as row-major bytes. Every row touches the whole array, so the
 * array stays in memory from the first read until all of it has been read.
 */
final class ColumnMajorBytes implements ByteSource, Closeable {
  private final ByteSource source;
  private final TensorEntry entry;
  private @Nullable Tensor loaded;
  private long unread;

  ColumnMajorBytes(ByteSource source, TensorEntry entry) {
    this.source = source;
    this.entry = entry;
  }

  @Override
  public synchronized void read(long offset, ByteBuffer target) throws IOException {
    if (!target.hasRemaining()) {
      return;
    }
    if (loaded == null) {
      loaded = TensorBytes.load(source, DataType.UINT8, entry.byteSize());
      unread = entry.byteSize();
    }
    unread -= target.remaining();
    try (Call call = Call.begin()) {
      gather(TensorBytes.windows(call, loaded), offset / entry.elementBytes(), target);
    }
    if (unread <= 0) {
      close();
    }
  }

  private void gather(ByteBuffer[] windows, long first, ByteBuffer target) {
    long[] shape = entry.shape();
    int width = entry.elementBytes();
    long columns = shape[shape.length - 1];
    long step = entry.byteSize() / columns;
    long at = 0;
    for (long element = first, rowEnd = first; target.hasRemaining(); element++, at += step) {
      if (element == rowEnd) {
        at = columnMajorIndex(element, shape) * width;
        rowEnd = (element / columns + 1) * columns;
      }
      ByteBuffer window = windows[(int) (at / TensorBytes.WINDOW)];
      int start = (int) (at % TensorBytes.WINDOW);
      for (int i = 0; i < width; i++) {
        target.put(window.get(start + i));
      }
    }
  }

  private static long columnMajorIndex(long rowMajorIndex, long[] shape) {
    long rest = rowMajorIndex;
    long index = 0;
    for (int axis = shape.length - 1; axis >= 0; axis--) {
      index = index * shape[axis] + rest % shape[axis];
      rest /= shape[axis];
    }
    return index;
  }

  @Override
  public synchronized void close() {
    if (loaded != null) {
      loaded.close();
      loaded = null;
    }
  }
}
