package org.narrowcast.spark;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/** Direct memory that grows, as a little-endian buffer and as a tensor. */
final class Region implements AutoCloseable {
  private ByteBuffer bytes = ByteBuffer.allocateDirect(64).order(ByteOrder.LITTLE_ENDIAN);
  private Tensor tensor = Tensor.wrap(bytes, DataType.UINT8);

  /** Returns whether it had to move, which ends all views of it. */
  boolean reserve(int size) {
    if (size <= bytes.capacity()) {
      return false;
    }
    bytes = ByteBuffer.allocateDirect(size + size / 4).order(ByteOrder.LITTLE_ENDIAN);
    tensor.close();
    tensor = Tensor.wrap(bytes, DataType.UINT8);
    return true;
  }

  ByteBuffer bytes() {
    return bytes;
  }

  Tensor view(long offset, long size, DataType type) {
    return tensor.slice(offset, offset + size).view(type);
  }

  @Override
  public void close() {
    tensor.close();
  }
}
