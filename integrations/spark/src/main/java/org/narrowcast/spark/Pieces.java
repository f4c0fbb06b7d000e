package org.narrowcast.spark;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Overflow;
import org.narrowcast.Quantization;
import org.narrowcast.Tensor;

/**
 * How the terms of a sum travel. The array is cut into chunks, and a piece is one term of a chunk:
 *
 * <pre>
 * the values, or their scales and codes on the wire; the chunk's index (4); 1 if on the wire (4)
 * </pre>
 */
record Pieces<A>(NumberArrays<A> arrays, int length, @Nullable Quantization wire)
    implements Serializable {
  /** The elements of a chunk. A few chunks fit the second-level cache. */
  static final int CHUNK = 1 << 14;

  private static final int TRAILER_BYTES = 8;

  /** A wire never hides a diverged value. */
  private static final Cast UNSCALED_WIRE = Cast.of(Overflow.NON_FINITE);

  Pieces {
    if (length < 0) {
      throw new IllegalArgumentException("the length is " + length + ", but cannot be negative");
    }
    if (wire != null && !wire.isScaled()) {
      DataType codes = wire.codeType();
      if (Double.isFinite(codes.decode(codes.encode(Double.NaN)))) {
        throw new IllegalArgumentException(
            "a wire of %s has no code for NaN, so it would hide an overflow; use a scheme with scales"
                .formatted(codes));
      }
    }
  }

  int chunks() {
    return (int) ((length + (CHUNK - 1L)) / CHUNK);
  }

  int countIn(int chunk) {
    return Math.min(CHUNK, length - chunk * CHUNK);
  }

  long bytes() {
    return arrays.type.byteSize(length);
  }

  /** Returns the bytes of a piece that holds a term as it is. */
  int bytesOfTerm(int chunk) {
    return (int) arrays.type.byteSize(countIn(chunk)) + TRAILER_BYTES;
  }

  static int chunkOf(byte[] piece) {
    return chunkOf(littleEndian(piece));
  }

  static boolean isOnWire(byte[] piece) {
    return isOnWire(littleEndian(piece));
  }

  /** Returns a chunk of one partition's total, on the wire if there is one. */
  byte[] ofTotal(A total, int chunk) {
    byte[] exact = new byte[bytesOfTerm(chunk)];
    putTerm(total, chunk * CHUNK, chunk, littleEndian(exact));
    if (wire == null) {
      return exact;
    }
    Encoding encoding = Encoding.of(wire);
    byte[] piece = new byte[(int) encoding.byteSize(countIn(chunk)) + TRAILER_BYTES];
    ByteBuffer out = littleEndian(piece);
    try (Tensor values = tensorOf(littleEndian(exact))) {
      encoding.encode(values, UNSCALED_WIRE, out);
    }
    out.putInt(chunk).putInt(1);
    return piece;
  }

  /** Appends the piece that holds a term of a chunk as it is, to a little-endian buffer. */
  void putTerm(A values, int from, int chunk, ByteBuffer out) {
    arrays.write(values, from, countIn(chunk), out);
    out.position(out.position() + bytesOfTerm(chunk) - TRAILER_BYTES).putInt(chunk).putInt(0);
  }

  /** Writes a piece's values to the start of an array. */
  void read(byte[] piece, A values) {
    int count = countIn(chunkOf(piece));
    if (!isOnWire(piece)) {
      arrays.read(littleEndian(piece), values, 0, count);
      return;
    }
    try (Tensor decoded = tensorOf(littleEndian(piece))) {
      arrays.read(littleEndian(decoded.toByteArray()), values, 0, count);
    }
  }

  /**
   * Returns the values of the piece that fills a little-endian buffer, in a tensor that the caller
   * closes. It may share a direct buffer's memory.
   */
  Tensor tensorOf(ByteBuffer piece) {
    ByteBuffer body = piece.slice(0, piece.limit() - TRAILER_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    if (isOnWire(piece)) {
      return Encoding.of(requireNonNull(wire)).decode(body, countIn(chunkOf(piece)), arrays.type);
    }
    return body.isDirect() ? Tensor.wrap(body, arrays.type) : Tensor.of(body, arrays.type);
  }

  static ByteBuffer littleEndian(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  private static int chunkOf(ByteBuffer piece) {
    return piece.getInt(piece.limit() - TRAILER_BYTES);
  }

  private static boolean isOnWire(ByteBuffer piece) {
    return piece.getInt(piece.limit() - Integer.BYTES) == 1;
  }
}
