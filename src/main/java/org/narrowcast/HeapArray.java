package org.narrowcast;

import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.ArithmeticCalls;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.Handle;
import org.narrowcast.internal.Memory;
import org.narrowcast.internal.NativeLibrary;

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

  static HeapArray of(int[] values) {
    return new HeapArray(values, DataType.INT32, values.length);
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

  /**
   * Returns the length of an array that holds {@code length} values of a tensor, if one can. The
   * tensor must be open, so that no array is made in vain.
   */
  static int lengthFor(Tensor tensor, long length) {
    Memory.of(tensor).handle().requireOpen();
    if (length > Integer.MAX_VALUE - 8) {
      throw new IllegalArgumentException(
          tensor + " needs " + length + " entries, too many for a Java array; read it in slices");
    }
    return (int) length;
  }

  /** Returns a copy on the CPU, of the array's own type. */
  Tensor toTensor() {
    return Tensor.zeros(type, Device.CPU, count).filled(this::castTo);
  }

  void castTo(HeapArray output, Cast cast) {
    castInPieces(array, 0, type, output.array, 0, output.type, count, cast);
  }

  void castTo(Tensor output) {
    requireCountOf(output);
    if (output.device().isCuda()) {
      Staging.write(output, this::write);
    } else {
      write(0, output);
    }
  }

  void castFrom(Tensor input) {
    requireCountOf(input);
    if (input.device().isCuda()) {
      Staging.read(input, this::read);
    } else {
      read(0, input);
    }
  }

  /** Fills a CPU tensor with the elements from {@code at} on. */
  private void write(long at, Tensor piece) {
    Handle handle = Memory.of(piece).requireWritable(piece).handle();
    handle.enter();
    try {
      long from = type.byteSize(at);
      castInPieces(
          array, from, type, null, piece.address(), piece.type(), piece.count(), Cast.DEFAULT);
    } finally {
      handle.leave();
    }
  }

  /** Sets the elements from {@code at} on to a CPU tensor's. */
  private void read(long at, Tensor piece) {
    Handle handle = Memory.of(piece).handle();
    handle.enter();
    try {
      long to = type.byteSize(at);
      castInPieces(
          null, piece.address(), piece.type(), array, to, type, piece.count(), Cast.DEFAULT);
    } finally {
      handle.leave();
    }
  }

  /** Each side is an array and an offset into it, or null and an address. */
  @SuppressWarnings("ReferenceEquality") // Only a shortcut: an equal cast means the same.
  private static void castInPieces(
      @Nullable Object inputArray,
      long input,
      DataType from,
      @Nullable Object outputArray,
      long output,
      DataType to,
      long count,
      Cast cast) {
    NativeLibrary.require();
    boolean slow = isSlow(from) || isSlow(to) || cast.rounding() == Rounding.STOCHASTIC;
    long piece = from != to && slow ? SLOW_PIECE : PIECE;
    boolean hasOptions = count > piece || cast != Cast.DEFAULT;
    for (long at = 0; at < count; at += piece) {
      try (Call call = hasOptions ? Call.begin() : null) {
        Call.check(
            ArithmeticCalls.castPinned(
                inputArray,
                input + from.byteSize(at),
                from.id(),
                outputArray,
                output + to.byteSize(at),
                to.id(),
                Math.min(piece, count - at),
                call == null ? 0 : call.pieceOfCast(cast, at, count)));
      }
    }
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
