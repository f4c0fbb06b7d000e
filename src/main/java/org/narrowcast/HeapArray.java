package org.narrowcast;

import org.narrowcast.internal.Call;
import org.narrowcast.internal.PinnedArrays;

/**
 * A Java array seen as elements of a type. Native code works on it in place, in pieces short enough
 * that the collector never waits long.
 */
record HeapArray(Object array, DataType type, long count) {
  /** Elements in one piece: about a millisecond at the memory's speed. */
  private static final long PIECE = 1 << 20;

  /** The same for the types that have no vector path, and take a hundred times as long. */
  private static final long SLOW_PIECE = 1 << 15;

  static HeapArray of(float[] values) {
    return new HeapArray(values, DataType.FLOAT32, values.length);
  }

  static HeapArray of(double[] values) {
    return new HeapArray(values, DataType.FLOAT64, values.length);
  }

  static HeapArray of(long[] values) {
    return new HeapArray(values, DataType.INT64, values.length);
  }

  static HeapArray ofCodes(byte[] codes, DataType type, long count) {
    if (codes.length != type.byteSize(count)) {
      throw new IllegalArgumentException(
          "the sizes differ: %d elements of %s fill %d bytes, but the array has %d"
              .formatted(count, type, type.byteSize(count), codes.length));
    }
    return new HeapArray(codes, type, count);
  }

  /** Returns the length of an array that holds {@code length} values of a tensor, if one can. */
  static int lengthFor(Tensor tensor, long length) {
    if (length > Integer.MAX_VALUE - 8) {
      throw new IllegalArgumentException(
          tensor + " needs " + length + " entries, too many for a Java array; read it in slices");
    }
    return (int) length;
  }

  void castTo(HeapArray output, Cast cast) {
    long piece = pieceWith(output.type, cast);
    for (long at = 0; at < count; at += piece) {
      long size = Math.min(piece, count - at);
      try (Call call = Call.begin()) {
        Call.check(
            PinnedArrays.cast(
                array,
                call.buffer(type.byteSize(at), size, type, Device.CPU),
                output.array,
                call.buffer(output.type.byteSize(at), size, output.type, Device.CPU),
                call.cast(at == 0 ? cast : cast.firstIndex(cast.firstIndex() + at))));
      }
    }
  }

  void castTo(Tensor output) {
    requireCountOf(output);
    Staging.write(
        output,
        pieceWith(output.type(), Cast.DEFAULT),
        (at, piece) -> {
          try (Call call = Call.begin()) {
            var from = call.buffer(type.byteSize(at), piece.count(), type, Device.CPU);
            Call.check(PinnedArrays.cast(array, from, null, call.output(piece), null));
          }
        });
  }

  void castFrom(Tensor input) {
    requireCountOf(input);
    Staging.read(
        input,
        pieceWith(input.type(), Cast.DEFAULT),
        (at, piece) -> {
          try (Call call = Call.begin()) {
            var to = call.buffer(type.byteSize(at), piece.count(), type, Device.CPU);
            Call.check(PinnedArrays.cast(null, call.input(piece), array, to, null));
          }
        });
  }

  private long pieceWith(DataType other, Cast cast) {
    boolean wide = isSlow(type) || isSlow(other);
    return type != other && (wide || cast.rounding() == Rounding.STOCHASTIC) ? SLOW_PIECE : PIECE;
  }

  private static boolean isSlow(DataType type) {
    return type.bits() >= 64 && type != DataType.FLOAT64;
  }

  private void requireCountOf(Tensor tensor) {
    if (tensor.count() != count) {
      throw new IllegalArgumentException(
          "the sizes differ: the array has %d values and the tensor has %d (two for a complex element)"
              .formatted(count, tensor.count()));
    }
  }
}
