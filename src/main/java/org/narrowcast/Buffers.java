package org.narrowcast;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import org.narrowcast.internal.Call;

/** Copies the buffers of {@code java.nio} into tensors. */
final class Buffers {
  /** The bytes copied at once, since a buffer of floats can hold more than a byte buffer. */
  private static final int PIECE = 1 << 20;

  private Buffers() {}

  static DataType typeOf(Buffer values) {
    if (values instanceof FloatBuffer) {
      return DataType.FLOAT32;
    } else if (values instanceof DoubleBuffer) {
      return DataType.FLOAT64;
    } else if (values instanceof ShortBuffer) {
      return DataType.INT16;
    } else if (values instanceof IntBuffer) {
      return DataType.INT32;
    } else if (values instanceof LongBuffer) {
      return DataType.INT64;
    }
    throw new IllegalArgumentException(
        "a buffer of bytes or characters has no type of number; use Tensor.of(bytes, type)");
  }

  /** Returns a tensor with the buffer's remaining elements, which make {@code count} of its own. */
  static Tensor copyOf(Buffer values, DataType type, long count) {
    return Tensor.zeros(type, Device.CPU, count).filled(tensor -> copy(values, tensor));
  }

  private static void copy(Buffer values, Tensor tensor) {
    int width = values instanceof ByteBuffer ? 1 : tensor.type().bits() / 8;
    try (Call call = Call.begin()) {
      for (long at = 0; at < tensor.byteSize(); at += PIECE) {
        int length = (int) Math.min(PIECE, tensor.byteSize() - at);
        Buffer piece = values.slice(values.position() + (int) (at / width), length / width);
        put(piece, call.writableBytes(tensor, at, length).order(ByteOrder.LITTLE_ENDIAN));
      }
    }
  }

  private static void put(Buffer piece, ByteBuffer target) {
    if (piece instanceof FloatBuffer floats) {
      target.asFloatBuffer().put(floats);
    } else if (piece instanceof DoubleBuffer doubles) {
      target.asDoubleBuffer().put(doubles);
    } else if (piece instanceof ShortBuffer shorts) {
      target.asShortBuffer().put(shorts);
    } else if (piece instanceof IntBuffer ints) {
      target.asIntBuffer().put(ints);
    } else if (piece instanceof LongBuffer longs) {
      target.asLongBuffer().put(longs);
    } else {
      target.put((ByteBuffer) piece);
    }
  }
}
