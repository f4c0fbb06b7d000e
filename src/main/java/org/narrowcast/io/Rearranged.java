package org.narrowcast.io;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.narrowcast.DataType;

/** Views that show other writers' layouts as row-major planes, with the low nibble first. */
final class Rearranged {
  /** Every e2m1 value is an e4m3 value too, and whole bytes are easier to move. */
  private static final byte[] E2M1_AS_E4M3 = new byte[16];

  private static final short[] PAIRS_AS_E4M3 = new short[256];

  private static final float[] E4M3 = new float[256];

  /** What is transposed at once, so that it stays in a core's cache. */
  private static final int BAND_BYTES = 1 << 16;

  private static final int TILE_ROWS = 128;
  private static final int TILE_COLUMNS = 4;

  static {
    for (int code = 0; code < E2M1_AS_E4M3.length; code++) {
      double value = DataType.FLOAT4_E2M1FN.decode(code);
      E2M1_AS_E4M3[code] = (byte) DataType.FLOAT8_E4M3FN.encode(value);
    }
    for (int code = 0; code < E4M3.length; code++) {
      E4M3[code] = (float) DataType.FLOAT8_E4M3FN.decode(code);
    }
    for (int pair = 0; pair < PAIRS_AS_E4M3.length; pair++) {
      PAIRS_AS_E4M3[pair] =
          (short) (E2M1_AS_E4M3[pair >> 4] << 8 | Byte.toUnsignedInt(E2M1_AS_E4M3[pair & 0xF]));
    }
  }

  /** Puts a run of one row's bytes. */
  private interface Rows {
    void read(long row, long column, int count, ByteBuffer target) throws IOException;
  }

  private Rearranged() {}

  /** For 4-bit codes whose first is in the high half of each byte. */
  static Plane highNibbleFirst(Plane codes) {
    return new Plane(
        codes.type(),
        (offset, target) -> {
          int start = target.position();
          codes.bytes().read(offset, target);
          for (int i = start; i < target.position(); i++) {
            int pair = Byte.toUnsignedInt(target.get(i));
            target.put(i, (byte) (pair << 4 | pair >>> 4));
          }
        });
  }

  /** For e2m1 codes where a byte holds one column of two rows, the even row in its low half. */
  static Plane pairedRows(Plane codes, long columns) {
    return new Plane(
        DataType.FLOAT8_E4M3FN,
        byRows(
            columns,
            (row, column, count, target) -> {
              int shift = row % 2 == 0 ? 0 : 4;
              for (byte pair : codes.bytes().read(row / 2 * columns + column, count)) {
                target.put(E2M1_AS_E4M3[(pair >> shift) & 0xF]);
              }
            }));
  }

  /** Returns the shape in which {@link #untiled} scales are stored. */
  static long[] tiledShape(long rows, long columns) {
    return new long[] {roundUp(rows, TILE_ROWS), roundUp(columns, TILE_COLUMNS)};
  }

  /**
   * For one-byte scales in the order that NVIDIA's tensor cores read: tiles of 128 rows and 4
   * columns, each stored as 32 lines that hold the rows r, r + 32, r + 64 and r + 96.
   */
  static Plane untiled(Plane scales, long columns) {
    return new Plane(
        scales.type(),
        (offset, target) -> {
          int bandBytes = Math.toIntExact(TILE_ROWS * roundUp(columns, TILE_COLUMNS));
          for (long at = offset; target.hasRemaining(); ) {
            long band = at / columns / TILE_ROWS;
            byte[] tiles = scales.bytes().read(band * bandBytes, bandBytes);
            for (long end = (band + 1) * TILE_ROWS * columns;
                at < end && target.hasRemaining();
                at++) {
              int row = (int) (at / columns % TILE_ROWS);
              int column = (int) (at % columns);
              target.put(tiles[column / 4 * 512 + row % 32 * 16 + row / 32 * 4 + column % 4]);
            }
          }
        });
  }

  /** Shows e2m1 codes as e4m3 codes. Reads start at even offsets. */
  static Plane widened(Plane codes) {
    return new Plane(
        DataType.FLOAT8_E4M3FN,
        (offset, target) -> {
          // The pairs are read into the end of the target, which is the last to be overwritten.
          ByteBuffer wide = target.slice().order(ByteOrder.LITTLE_ENDIAN);
          int count = wide.limit();
          int pairs = count / 2;
          codes.bytes().read(offset / 2, wide.duplicate().position(pairs));
          for (int i = 0; i < pairs; i++) {
            wide.putShort(2 * i, PAIRS_AS_E4M3[Byte.toUnsignedInt(wide.get(pairs + i))]);
          }
          if (count % 2 != 0) {
            wide.put(count - 1, E2M1_AS_E4M3[wide.get(count - 1) & 0xF]);
          }
          target.position(target.limit());
        });
  }

  /**
   * Transposes each matrix of a stack of bytes or of e2m1 codes, whose rows fill whole bytes. A
   * read passes over the whole of its matrix, so it should cover many of the new rows.
   */
  static Plane transposed(Plane stack, long rows, long columns) {
    return new Plane(
        stack.type().bits() < 8 ? DataType.FLOAT8_E4M3FN : stack.type(),
        (offset, target) -> {
          for (long at = offset; target.hasRemaining(); ) {
            long from = at % (rows * columns);
            int count = (int) Math.min(target.remaining(), rows * columns - from);
            ByteSource matrix = stack.bytes().from(stack.type().byteSize(at - from));
            ByteBuffer part = target.slice(target.position(), count);
            transpose(new Plane(stack.type(), matrix), rows, columns, from, part);
            target.position(target.position() + count);
            at += count;
          }
        });
  }

  /** Fills the target with a matrix's transpose, from its element {@code from} on. */
  private static void transpose(Plane matrix, long rows, long columns, long from, ByteBuffer target)
      throws IOException {
    boolean packed = matrix.type().bits() < 8;
    int rowBytes = Math.toIntExact(matrix.type().byteSize(columns));
    int bandRows = (int) Math.min(rows, Math.max(1, BAND_BYTES / rowBytes));
    byte[] band = new byte[bandRows * rowBytes];
    long end = from + target.limit();
    for (long top = 0; top < rows; top += bandRows) {
      int height = (int) Math.min(bandRows, rows - top);
      matrix.bytes().read(top * rowBytes, ByteBuffer.wrap(band, 0, height * rowBytes));
      for (long column = from / rows; column * rows < end; column++) {
        long start = column * rows + top;
        int last = (int) Math.max(0, Math.min(height, end - start));
        int place = (int) (packed ? column / 2 : column);
        int shift = (int) (column % 2 * 4);
        for (int row = (int) Math.min(height, Math.max(0, from - start)); row < last; row++) {
          byte code = band[row * rowBytes + place];
          target.put(
              (int) (start - from + row), packed ? E2M1_AS_E4M3[(code >> shift) & 0xF] : code);
        }
      }
    }
  }

  /** Returns float32 scales: each block's own e4m3, times or over the one of the whole tensor. */
  static Plane underOuterScale(Plane scales, float outer, boolean divides) {
    return new Plane(
        DataType.FLOAT32,
        (offset, target) -> {
          // The bytes are read into the end of the target, which is the last to be overwritten.
          ByteBuffer floats = target.slice().order(ByteOrder.LITTLE_ENDIAN);
          int count = floats.limit() / Float.BYTES;
          int first = floats.limit() - count;
          scales.bytes().read(offset / Float.BYTES, floats.duplicate().position(first));
          for (int i = 0; i < count; i++) {
            float scale = E4M3[Byte.toUnsignedInt(floats.get(first + i))];
            floats.putFloat(Float.BYTES * i, divides ? scale / outer : scale * outer);
          }
          target.position(target.limit());
        });
  }

  private static ByteSource byRows(long columns, Rows rows) {
    return (offset, target) -> {
      for (long at = offset; target.hasRemaining(); ) {
        int count = (int) Math.min(target.remaining(), columns - at % columns);
        rows.read(at / columns, at % columns, count, target);
        at += count;
      }
    };
  }

  private static long roundUp(long count, int multiple) {
    return (count + multiple - 1) / multiple * multiple;
  }
}
